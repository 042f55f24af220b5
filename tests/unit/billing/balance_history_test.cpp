#include "billing/balance_history.h"

#include <gtest/gtest.h>

namespace tranche::billing {
namespace {

constexpr Time second(int count) {
  return Time(std::chrono::seconds(count));
}

Entry granted(int at, int amount, int balance) {
  return {.kind = Entry::Kind::grant,
          .at = second(at),
          .amount = credits(amount),
          .balance = credits(balance)};
}

/// At one credit a second.
Entry spent(int from, int seconds, std::optional<int> balance = {}) {
  return {.at = second(from),
          .seconds = seconds,
          .amount = credits(-seconds),
          .balance = balance ? std::optional(credits(*balance)) : std::nullopt};
}

using Line = std::vector<std::pair<int, int>>;

Line line_of(const std::vector<Entry>& posted, const std::vector<Entry>& accrued, int now) {
  Line line;
  for (const auto& [at, balance] : balance_history(posted, accrued, second(now)))
    line.emplace_back((at - second(0)) / std::chrono::seconds(1), balance.count / credits(1).count);
  return line;
}

TEST(BalanceHistory, FallsStepsAtAGrantAndFallsOn) {
  EXPECT_EQ(
      line_of({granted(26, 100, 121), spent(10, 16, 21), granted(0, 37, 37)}, {spent(26, 5)}, 31),
      (Line{{0, 37}, {10, 37}, {26, 21}, {26, 121}, {31, 116}}));
}

TEST(BalanceHistory, SpreadsChargesThatOverlapOverTheirOwnSeconds) {
  EXPECT_EQ(line_of({spent(10, 30, 60), spent(20, 10, 90), granted(0, 100, 100)}, {}, 50),
            (Line{{0, 100}, {10, 100}, {20, 90}, {30, 70}, {40, 60}, {50, 60}}));
}

TEST(BalanceHistory, BeginsWhereTheEntriesThatWereReadTellAll) {
  EXPECT_EQ(line_of({spent(10, 30, 60), spent(20, 10, 90)}, {}, 50),
            (Line{{30, 70}, {40, 60}, {50, 60}}));
}

TEST(BalanceHistory, IsOfThePresentAccountAlone) {
  const Entry closed{.kind = Entry::Kind::closing, .at = second(5), .balance = Credits{}};
  EXPECT_EQ(line_of({granted(20, 7, 7), spent(6, 9), closed, granted(0, 3, 3)}, {}, 30),
            (Line{{20, 7}, {30, 7}}));
  EXPECT_EQ(line_of({closed, granted(0, 3, 3)}, {}, 30), Line{});
}

}  // namespace
}  // namespace tranche::billing

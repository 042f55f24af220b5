// The worked examples are those of KAI-Scheduler's resource_division_test.go and Run:ai's manual.

#include "scheduler/capacity/fair_share.h"

#include <gtest/gtest.h>

#include "core/text.h"

namespace tranche {
namespace {

std::string divided(int total, const std::vector<ShareDemand>& claims, MilliGpus grain = gpus(1)) {
  std::vector<std::string> shares;
  for (const auto share : fair_shares(gpus(total), claims, grain)) shares.push_back(to_text(share));
  return join(shares, " ");
}

ShareDemand claim(int quota, int demand, std::int64_t weight, int priority = 0) {
  return {gpus(quota), gpus(demand), weight, priority};
}

TEST(FairShare, Q5_TheSurplusGoesByWeight) {
  EXPECT_EQ(divided(8, {claim(2, 6, 1), claim(2, 6, 3)}), "3 5");
  EXPECT_EQ(divided(36, {claim(10, 99, 2), claim(6, 99, 3), claim(0, 99, 1)}), "17 16 3");
  EXPECT_EQ(divided(8, {claim(3, 99, 3), claim(1, 99, 1)}), "6 2");
}

TEST(FairShare, Q5_AnOddGpuGoesToTheLargerRemainderAndThenToTheOlder) {
  EXPECT_EQ(divided(11, {claim(2, 10, 1), claim(2, 10, 4)}), "3 8");
  EXPECT_EQ(divided(11, {claim(2, 6, 2), claim(2, 6, 2)}), "6 5");
}

TEST(FairShare, Q5_NobodyGetsMoreThanTheyWantOrMayHave) {
  EXPECT_EQ(divided(12, {claim(2, 5, 2), claim(2, 6, 2)}), "5 6");
  EXPECT_EQ(divided(8, {claim(6, 1, 1), claim(0, 99, 1)}), "1 7");
}

TEST(FairShare, APriorityOrdersOnlyTheSurplus) {
  EXPECT_EQ(divided(6, {claim(2, 6, 100, 1), claim(2, 6, 1, 2)}), "2 4");
  EXPECT_EQ(divided(4, {claim(2, 6, 2, 1), claim(2, 6, 2, 2)}), "2 2");
}

TEST(FairShare, Q5_RecentUseShiftsTheSurplus) {
  auto busy = claim(0, 16, 1);
  busy.recent_use = 0.24 * 16;
  EXPECT_EQ(divided(16, {busy, claim(0, 16, 1)}), "7 9");
  busy.recent_use = 16;
  EXPECT_EQ(divided(16, {busy, claim(0, 4, 1)}), "12 4");
}

TEST(FairShare, AWeightOfZeroHasNoClaimOnTheSurplus) {
  EXPECT_EQ(divided(8, {claim(1, 8, 0), claim(1, 2, 1)}), "1 2");
}

TEST(FairShare, Q6_ASlightLeadDoesNotTakeTheOddGpuFromItsHolder) {
  auto holder = claim(0, 1, 1);
  holder.held = gpus(1);
  holder.recent_use = 0.05;
  EXPECT_EQ(divided(1, {holder, claim(0, 1, 1)}), "1 0");
  holder.recent_use = 0.5;
  EXPECT_EQ(divided(1, {holder, claim(0, 1, 1)}), "0 1");
}

TEST(FairShare, SlicesAreDividedInTheirOwnSize) {
  EXPECT_EQ(divided(1, {claim(0, 1, 1), claim(0, 1, 3)}, MilliGpus{250}), "0.25 0.75");
}

}  // namespace
}  // namespace tranche

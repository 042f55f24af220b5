// Pacing against a model of a card that is as awkward as the measured one: it divides its time
// evenly, goes on with what a frozen process has queued, and says who has it five times a second.

#include "scheduler/capacity/pacing.h"

#include <algorithm>
#include <deque>
#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace tranche::test {
namespace {

/// Times are in milliseconds of the card's.
struct Program {
  double weight = 0;
  bool strict = false;
  /// The most that it queues.
  double depth = 4;
  /// How much work it has in each millisecond that it is not frozen.
  double appetite = 100;
  /// When it ends, in seconds.
  int until = 1000;
  /// Whether its kernels wait for their process, and so keep the card busy while that is frozen.
  bool spins = false;
  bool may_be_held = true;
  int processes = 1;

  std::int64_t frozen = 0;
  std::int64_t frozen_in_a_row = 0;
  std::int64_t longest_freeze = 0;
  double queued = 0;
  std::int64_t frozen_for = 0;
  double done = 0;
};

class Card {
 public:
  Card(std::vector<Program> programs, unsigned seed)
      : programs_(std::move(programs)), random_(seed) {}

  /// The percentage of the card's time that each turns into work over the next seconds.
  std::vector<double> run(int seconds) {
    for (auto& program : programs_) program.done = 0;
    for (const int end = now_ + seconds * 1000; now_ < end; ++now_) {
      if (now_ == next_step_) pace();
      work();
    }
    std::vector<double> parts;
    parts.reserve(programs_.size());
    for (const auto& program : programs_) parts.push_back(program.done / seconds / 10);
    return parts;
  }

  [[nodiscard]] const Program& program(std::size_t number) const { return programs_.at(number); }

 private:
  void pace() {
    std::vector<Contender> contenders;
    for (int number = 0; const auto& program : programs_) {
      const auto seen = static_cast<double>(std::ranges::count(looks_, number));
      contenders.push_back({std::to_string(number++), program.weight, program.strict, seen / 5,
                            std::min(program.processes, static_cast<int>(seen)),
                            program.may_be_held});
    }
    const auto holds = pacing_.step(contenders, 0, Duration(moment_));
    moment_ = std::uniform_int_distribution(Pacing::shortest_moment_ms,
                                            Pacing::longest_moment_ms)(random_);
    next_step_ = now_ + moment_;
    for (const auto& [name, part] : holds)
      programs_.at(std::stoul(name)).frozen_for =
          Pacing::length_of_hold(part, Duration(moment_)).count();
  }

  void work() {
    std::vector<int> busy;
    for (int number = 0; auto& program : programs_) {
      if (--program.frozen_for < 0 && now_ < program.until * 1000)
        program.queued = std::min(program.queued + program.appetite, program.depth);
      const bool is_frozen = program.frozen_for >= 0;
      program.frozen += is_frozen ? 1 : 0;
      program.frozen_in_a_row = is_frozen ? program.frozen_in_a_row + 1 : 0;
      program.longest_freeze = std::max(program.longest_freeze, program.frozen_in_a_row);
      if (program.spins && is_frozen) program.queued = std::max(program.queued, 1.0);
      if (program.queued >= 1)
        busy.insert(busy.end(), static_cast<std::size_t>(program.processes), number);
      ++number;
    }
    const int turn = busy.empty() ? -1 : busy[random_() % busy.size()];
    if (turn >= 0) {
      auto& program = programs_[static_cast<std::size_t>(turn)];
      const double done = busy.size() > 1 ? 0.92 : 1;
      program.queued -= done;
      program.done += done;
    }
    if (now_ % 200 != 0) return;
    looks_.push_back(turn);
    looks_.pop_front();
  }

  std::vector<Program> programs_;
  std::mt19937 random_;
  Pacing pacing_;
  int now_ = 0;
  int moment_ = 0;
  int next_step_ = 0;
  std::deque<int> looks_{-1, -1, -1, -1, -1};
};

/// The mean over some runs of a minute, after ten seconds to settle.
std::vector<double> parts_of(const std::vector<Program>& programs) {
  constexpr unsigned runs = 8;
  std::vector<double> mean(programs.size());
  for (unsigned seed = 0; seed < runs; ++seed) {
    Card card(programs, seed);
    card.run(10);
    for (auto each = mean.begin(); const double part : card.run(60)) *each++ += part / runs;
  }
  return mean;
}

TEST(Pacing, BusySharesGetTimeInProportionHoweverDeepTheirQueues) {
  for (const double depth : {4, 200, 2000}) {
    const auto parts = parts_of({{0.25, false, depth}, {0.75, false, depth}});
    EXPECT_NEAR(parts[0] * 100 / (parts[0] + parts[1]), 25, 3) << depth;
    EXPECT_GE(parts[0] + parts[1], 92) << depth;
  }
}

TEST(Pacing, WeightsThatDoNotFillTheCardDivideAllOfIt) {
  const auto parts = parts_of({{0.05}, {0.1}, {0.25}});
  const double all = parts[0] + parts[1] + parts[2];
  EXPECT_NEAR(parts[0] * 100 / all, 12.5, 3);
  EXPECT_NEAR(parts[2] * 100 / all, 62.5, 4);
  EXPECT_GE(all, 88);
}

TEST(Pacing, EqualSharesLoseNothingByIt) {
  const auto parts = parts_of({{0.5}, {0.5}});
  EXPECT_NEAR(parts[0], parts[1], 6);
  EXPECT_GE(parts[0] + parts[1], 91);
}

Program after_five_minutes(const std::vector<Program>& programs, unsigned seed = 1) {
  Card card(programs, seed);
  card.run(300);
  return card.program(0);
}

TEST(Pacing, AKernelThatWaitsForItsFrozenProcessIsSoonLetOff) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const auto spinner = after_five_minutes({{.weight = 0.25, .spins = true}, {0.75}}, seed);
    EXPECT_LE(spinner.longest_freeze, 11'500);
    EXPECT_LE(spinner.frozen, 50'000);
  }
  Card card({{.weight = 0.25, .spins = true}, {0.75}}, 1);
  card.run(1800);
  EXPECT_LE(card.program(0).frozen, 1800'000 / 20);
}

TEST(Pacing, NoHoldIsLongHoweverLittleAShareIsDue) {
  EXPECT_LE(after_five_minutes({{0.01, true, 2000}}).longest_freeze, 11'500);
}

TEST(Pacing, SharesWithinTheirDueAreLeftAlone) {
  EXPECT_EQ(after_five_minutes({{0.5}, {0.5}}).frozen, 0);
  EXPECT_EQ(after_five_minutes({{0.25}, {0.25}, {0.25}, {0.25}}).frozen, 0);
  EXPECT_EQ(after_five_minutes({{0.75}, {0.25}}).frozen, 0);
  EXPECT_LE(after_five_minutes({{.weight = 0.25, .appetite = 0.15}, {0.75}}).frozen, 1500);
}

TEST(Pacing, MoreProcessesWinNoMoreTime) {
  const auto parts = parts_of({{.weight = 0.5, .processes = 3}, {0.5}});
  EXPECT_NEAR(parts[0] * 100 / (parts[0] + parts[1]), 50, 4);
}

TEST(Pacing, AShareOnSeveralCardsIsNeverFrozen) {
  EXPECT_EQ(after_five_minutes({{.weight = 0.25, .may_be_held = false}, {0.75}}).frozen, 0);
}

// That is how long `tranche doctor --qualify` measures for.
TEST(Pacing, OverFourMinutesChanceMovesNoShareByFivePoints) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Card card({{0.25}, {0.75}}, seed);
    card.run(8);
    const auto parts = card.run(240);
    EXPECT_NEAR(parts[0] * 100 / (parts[0] + parts[1]), 25, 5) << seed;
  }
}

TEST(Pacing, AShareBesideAnIdleOneHasTheWholeCard) {
  EXPECT_EQ(parts_of({{0.25}, {.weight = 0.75, .appetite = 0}})[0], 100);
  Card card({{0.25}, {.weight = 0.75, .until = 20}}, 1);
  card.run(23);
  EXPECT_EQ(card.run(5)[0], 100);
}

TEST(Pacing, WhatALightShareLeavesGoesToItsNeighbour) {
  const auto parts = parts_of({{0.25}, {.weight = 0.75, .appetite = 0.1}});
  EXPECT_GE(parts[0], 75);
  EXPECT_GE(parts[1], 9.5);
}

TEST(Pacing, AStrictShareLeavesAnIdleCardIdle) {
  for (const double depth : {4, 2000})
    EXPECT_NEAR(parts_of({{0.25, true, depth}})[0], 25, 3) << depth;
  const auto parts = parts_of({{0.25, true}, {0.1}});
  // Beside a busy neighbour, 92% of its time turns into work.
  EXPECT_NEAR(parts[0], 25 * 0.92, 2);
  EXPECT_GE(parts[1], 65);
}

}  // namespace
}  // namespace tranche::test

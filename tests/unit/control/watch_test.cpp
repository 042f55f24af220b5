#include <gtest/gtest.h>

#include "control/fleet/card_use.h"
#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

class Watch : public testing::Test {
 protected:
  [[nodiscard]] bool ends_it(const CardSample& own, const CardSample& other = {}) const {
    return control::find_overuse(lab.state.jobs.at(job), lab.node, {own, other}).has_value();
  }

  static GpuProcess process(Bytes memory, Bytes managed = {}) {
    return {1, memory, managed, "job-1.1"};
  }

  Lab lab{2};
  JobId job = lab.add(share(4));
};

TEST_F(Watch, LeavesAJobThatTheGuardHeld) {
  EXPECT_FALSE(ends_it({.used = mib(4104), .processes = {process(mib(4104))}}));
  EXPECT_FALSE(ends_it({.used = mib(4160), .processes = std::vector(8, process(mib(520)))}));
}

TEST_F(Watch, EndsOneThatIsOverInAllItsProcessesTogether) {
  EXPECT_TRUE(ends_it({.used = gib(6), .processes = {process(gib(3)), process(gib(3))}}));
}

TEST_F(Watch, CountsManagedMemoryOnlyOnceItIsOnTheCard) {
  EXPECT_FALSE(ends_it({.used = gib(1), .processes = {process(gib(1), gib(6))}}));
  EXPECT_TRUE(ends_it({.used = gib(7), .processes = {process(gib(1), gib(6))}}));
}

TEST_F(Watch, DoesNotBlameAJobForANeighboursManagedMemory) {
  EXPECT_FALSE(ends_it({.used = gib(30), .processes = {process(gib(4), mib(2))}}));
}

TEST_F(Watch, EndsNobodyOnManagedMemoryThatMayBeAnothers) {
  const auto own = process(gib(1), gib(6));
  for (const auto mapped : {std::optional(gib(6)), std::optional<Bytes>()})
    EXPECT_FALSE(ends_it({.used = gib(8), .processes = {own, {2, gib(1), mapped, "job-2.1"}}}));
  EXPECT_TRUE(ends_it({.used = gib(9), .processes = {own, {2, gib(1), gib(1), "job-2.1"}}}));
}

TEST_F(Watch, CountsMemoryThatTwoProcessesShareOnce) {
  EXPECT_FALSE(
      ends_it({.used = gib(24),
               .processes = {process(gib(3)), process(gib(3)), {.pid = 2, .memory = gib(20)}}}));
}

TEST_F(Watch, DoesNotTakeTheDriversOverheadForAnOutsider) {
  const Sample seen{{.used = mib(526) * 20, .processes = std::vector(20, process(mib(518)))}};
  EXPECT_EQ(to_text(control::conditions_from(seen, seen)[0].outside), "0 MiB");
}

TEST_F(Watch, EndsOneThatIsOnAnotherCard) {
  EXPECT_TRUE(ends_it({}, {.used = mib(518), .processes = {process(mib(518))}}));
}

TEST_F(Watch, CountsUnexplainedMemoryAsOutsideOnlyIfItLasts) {
  const Sample seen{{.used = gib(9), .processes = {process(gib(4)), {.pid = 2, .memory = gib(2)}}}};
  EXPECT_EQ(to_text(control::conditions_from(seen, Sample(1))[0].outside), "2 GiB");
  EXPECT_EQ(to_text(control::conditions_from(seen, seen)[0].outside), "5 GiB");
}

TEST_F(Watch, Q1_UsedIsMeasuredAndAShareIsNotGivenTheCardsTime) {
  const Sample seen{{.used = gib(2), .utilization_percent = 90, .processes = {process(gib(2))}},
                    {.utilization_percent = 50}};
  lab.add({});
  EXPECT_EQ(to_text(control::measured_use(lab.state, lab.node, seen).at("default")), "0.55");
}

}  // namespace
}  // namespace tranche::test

// Who is paused, and when each goes on.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// `default` owns every card, and `guest` borrows. Each evicted job has that much in all.
Lab lending(std::size_t cards, Bytes held = gib(10)) {
  Lab lab(cards);
  lab.add_project("guest", 0);
  lab.measure = [held](const Job& /*job*/) { return Footprint{held / 2, held / 2}; };
  return lab;
}

std::string why_ended(const Lab& lab, JobId id) {
  return lab.state.jobs.at(id).status.stop.value_or(Stop{.message = "it is not"}).message;
}

TEST(Pausing, TheOwnerStartsOnlyOnceTheCopyIsDoneAndTheBorrowerThenGoesFirst) {
  auto lab = lending(1);
  lab.add_project("other", 0);
  const auto older = lab.queue({}, "other").id;
  get<Batch>(lab.state.jobs.at(older).kind).after = {{{JobId{2}, JobId{2}}}};
  const auto borrower = lab.add({}, "guest");
  get<Batch>(lab.state.jobs.at(older).kind).after.clear();
  const auto owner = lab.add({});
  EXPECT_EQ(lab.place_of(borrower) + lab.place_of(owner), "0waits");
  lab.let_pauses_go_on();
  EXPECT_EQ(lab.place_of(borrower) + lab.place_of(owner), "paused0");
  EXPECT_EQ(lab.held_by("guest"), "0");
  EXPECT_THAT(lab.why(borrower), HasSubstr("go back to card 0, and job-3 is in its place"));

  // An owner's job still comes before it, or it would only be paused again.
  const auto next = lab.add({});
  lab.finish(owner);
  EXPECT_EQ(lab.place_of(borrower) + lab.place_of(next), "paused0");
  lab.finish(next);
  EXPECT_EQ(lab.place_of(borrower) + lab.place_of(older), "0waits");
}

TEST(Pausing, ANodeThatIsFullOfDefaultJobsHasRoomToPauseThemAll) {
  // As an 8-way A100 server is built. Each borrower fills its card, and half of its host memory.
  auto lab = lending(8);
  lab.node.memory = gib(1024);
  lab.measure = [](const Job& job) { return Footprint{job.held()->memory / 2, gib(40)}; };
  lab.add_many(8, "guest");
  EXPECT_EQ(lab.state.jobs.at(JobId{1}).held()->memory, gib(88));
  lab.add_many(8, "default");
  EXPECT_EQ(lab.let_pauses_go_on(), 8);
  EXPECT_EQ(lab.held_by("default"), "8");
  for (const auto& [id, job] : lab.state.jobs) EXPECT_FALSE(job.status.stop);
}

TEST(Pausing, ABorrowerIsEndedIfTheOwnerWouldNotFitBesideItsCopy) {
  for (const auto& [held, is_paused] : {std::pair(gib(24), true), std::pair(gib(25), false)}) {
    auto lab = lending(1, held);
    const auto borrower = lab.add({}, "guest");
    lab.add({.resources = {.memory = gib(40)}});
    EXPECT_EQ(lab.state.jobs.at(borrower).pause() != nullptr, is_paused);
    if (!is_paused) {
      EXPECT_THAT(why_ended(lab, borrower),
                  HasSubstr("could not be paused: it would hold 25 GiB of host memory"));
    }
  }
}

TEST(Pausing, APausedJobCountsAtItsMeasuredSizeAndGivesEvenThatUpToAnOwner) {
  auto lab = lending(2, gib(30));
  const auto borrower = lab.add({.resources = {.gpus = 2}}, "guest");
  lab.add({.resources = {.memory = gib(60)}});
  lab.let_pauses_go_on();
  const auto fits = lab.add({.resources = {.memory = gib(38)}});
  EXPECT_EQ(lab.place_of(borrower) + lab.place_of(fits), "paused1");
  lab.finish(fits);
  const auto needs_more = lab.add({.resources = {.memory = gib(39)}});
  EXPECT_THAT(why_ended(lab, borrower), HasSubstr("needed the host memory that it still had"));
  lab.let_evicted_go();
  EXPECT_EQ(lab.place_of(needs_more), "1");
}

TEST(Pausing, OneThatWasSuspendedIsNeverEndedForItsMemoryAndStaysUntilItIsResumed) {
  auto lab = lending(1);
  const auto job = lab.add({}, "guest");
  ASSERT_TRUE(lab.suspend(job, {gib(30)}));
  const auto owner = lab.add({.resources = {.memory = gib(40)}});
  EXPECT_EQ(lab.place_of(job) + lab.place_of(owner), "pausedwaits");
  lab.finish(owner);
  EXPECT_EQ(lab.place_of(job), "paused");
  lab.resume(job);
  EXPECT_EQ(lab.place_of(job), "0");
}

TEST(Pausing, IsRefusedIfThePausedJobsCouldNeverResume) {
  Lab lab(1);
  const auto large = lab.add({.resources = {.memory = gib(50)}});
  ASSERT_TRUE(lab.suspend(large, {gib(1)}));
  const auto small = lab.add({.resources = {.memory = gib(20)}});
  EXPECT_EQ(verdict(lab.suspend(small, {gib(15)})), "insufficient-capacity");
  EXPECT_EQ(verdict(lab.suspend(small, {gib(14)})), "ok");
}

TEST(Pausing, AJobResumesOnItsOwnCardWhichOthersTakeLast) {
  Lab lab(2);
  const auto job = lab.add({});
  const auto place = lab.place_of(job);
  ASSERT_TRUE(lab.suspend(job));
  const auto elsewhere = lab.add({});
  EXPECT_NE(lab.place_of(elsewhere), place);
  const auto there = lab.add({});
  lab.finish(elsewhere);
  lab.resume(job);
  EXPECT_EQ(lab.place_of(job), "paused");
  lab.finish(there);
  EXPECT_EQ(lab.place_of(job), place);
}

TEST(Pausing, AResumeWithinItsQuotaPausesWhoeverBorrowedItsCard) {
  auto lab = lending(1);
  const auto owner = lab.add({});
  ASSERT_TRUE(lab.suspend(owner));
  const auto borrower = lab.add({}, "guest");
  lab.resume(owner);
  EXPECT_TRUE(lab.state.jobs.at(owner).is_changing_over());
  lab.let_pauses_go_on();
  EXPECT_EQ(lab.place_of(owner) + lab.place_of(borrower), "0paused");
}

TEST(Pausing, NothingIsRestoredIntoMemoryThatIsTakenOrOnAFaultyOrDrainedCard) {
  Lab lab(1);
  const auto job = lab.add(share(30));
  ASSERT_TRUE(lab.suspend(job));
  auto& card = lab.conditions.cards[0];
  card.outside = gib(11);
  lab.resume(job);
  EXPECT_THAT(lab.why(job), HasSubstr("processes outside Tranche hold 11 GiB"));
  card = {.fault = "it is off the bus"};
  lab.settle();
  EXPECT_THAT(lab.why(job), HasSubstr("off the bus"));
  card = {.outside = gib(10), .drained = "new fan"};
  lab.settle();
  EXPECT_THAT(lab.why(job), HasSubstr("new fan"));
  card = {.outside = gib(10)};
  lab.settle();
  EXPECT_EQ(lab.place_of(job), "0");
}

TEST(Pausing, APartitionIsLentAsItIsAndCutAgainOnlyByEndingItsJob) {
  auto lab = lending(1);
  lab.node.cards[0].mig = geometry_of();
  const auto left = lab.add({.resources = {.mig = "3g.20gb"}}, "guest");
  const auto right = lab.add({.resources = {.mig = "3g.20gb"}}, "guest");
  const auto alike = lab.add({.resources = {.mig = "3g.20gb"}});
  EXPECT_EQ(lab.let_pauses_go_on(), 1);
  const auto paused = lab.place_of(left) == "paused" ? left : right;
  EXPECT_EQ(*lab.state.jobs.at(alike).held()->partition(),
            *lab.state.jobs.at(paused).granted()->partition());

  lab.add({.resources = {.mig = "1g.5gb"}});
  EXPECT_THAT(why_ended(lab, paused == left ? right : left),
              HasSubstr("had to be cut differently"));
  EXPECT_FALSE(lab.state.jobs.at(paused).status.stop);
}

TEST(Pausing, TheMinimumRunTimeCountsAfreshFromAResume) {
  auto lab = lending(2);
  lab.add_project("other", 0);
  const auto first = lab.add({}, "guest");
  const auto second = lab.add({}, "guest");
  lab.now += 1h;
  for (const auto job : {first, second}) {
    ASSERT_TRUE(lab.suspend(job));
    lab.resume(job);
    lab.let_pauses_go_on();
  }
  lab.add({}, "other");
  EXPECT_EQ(lab.let_pauses_go_on(), 0);
  lab.now += 10min;
  lab.settle();
  EXPECT_EQ(lab.let_pauses_go_on(), 1);
}

TEST(Pausing, AResumeWithinItsFairShareTakesItsCardBackAfterTheMinimumRunTime) {
  auto lab = lending(2);
  lab.add_project("other", 0);
  const auto job = lab.add({}, "guest");
  ASSERT_TRUE(lab.suspend(job));
  lab.add_many(2, "other");
  lab.resume(job);
  EXPECT_EQ(lab.let_pauses_go_on(), 0);
  EXPECT_EQ(schedule(lab.scheduler_input()).stale_at, lab.now + 10min);
  lab.now += 10min;
  lab.settle();
  EXPECT_EQ(lab.let_pauses_go_on(), 1);
  EXPECT_EQ(lab.let_pauses_go_on(), 1);
  EXPECT_EQ(lab.held_by("guest") + lab.held_by("other"), "11");
  lab.now += 1h;
  lab.settle();
  EXPECT_EQ(lab.let_pauses_go_on(), 0);
}

TEST(Pausing, APausedJobIsNotEndedForCpusSinceItHasNone) {
  auto lab = lending(3, gib(1));
  const auto owner = lab.add({.resources = {.cpus = cpus(8)}});
  ASSERT_TRUE(lab.suspend(owner));
  const auto older = lab.add({.resources = {.cpus = cpus(20)}}, "guest");
  lab.now += 1h;
  const auto paused = lab.add({.resources = {.cpus = cpus(1)}}, "guest");
  ASSERT_TRUE(lab.suspend(paused));
  lab.state.jobs.at(paused).status.attempt->pause->cause = Pause::Cause::preempted;
  lab.resume(owner);
  EXPECT_TRUE(lab.state.jobs.at(older).is_changing_over());
  EXPECT_FALSE(lab.state.jobs.at(paused).status.stop);
}

TEST(Pausing, JobsWithNoGpuKeepToHalfOfANodeWhenOneResumes) {
  Lab lab(1);
  const Request half{.resources = {.gpus = 0, .cpus = cpus(4)}};
  const auto first = lab.add(half);
  ASSERT_TRUE(lab.suspend(first));
  const auto second = lab.add({.resources = {.gpus = 0, .cpus = cpus(2)}});
  lab.resume(first);
  EXPECT_EQ(lab.place_of(first), "paused");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 0, .cpus = cpus(1)}})), "waits");
  lab.finish(second);
  EXPECT_FALSE(lab.state.jobs.at(first).is_paused());
}

TEST(Pausing, CpusAreKeptForAJobWithNoGpuThatWaitsToResume) {
  Lab lab(2);
  const auto job = lab.add({.resources = {.gpus = 0, .cpus = cpus(8)}});
  ASSERT_TRUE(lab.suspend(job));
  const auto large = lab.add({.resources = {.cpus = cpus(10)}});
  lab.resume(job);
  const auto later = lab.add({.resources = {.cpus = cpus(6)}});
  EXPECT_EQ(lab.place_of(job) + lab.place_of(later), "pausedwaits");
  lab.finish(large);
  EXPECT_FALSE(lab.state.jobs.at(job).is_paused());
}

TEST(Compute, Q7AShareCountsAsTheLargerOfItsPartsAndACardsSharesFitItsTime) {
  Lab lab(1);
  lab.add_project("p", 1, gpus(1));
  const auto busy = lab.add({.resources = {.gpu_memory = gib(4), .gpu_compute = 75}}, "p");
  EXPECT_EQ(lab.held_by("p"), "0.75");
  const auto large = lab.add(share(12), "p");
  EXPECT_THAT(lab.why(large), HasSubstr("at most 25% of the time"));
  lab.finish(large);
  EXPECT_EQ(
      lab.place_of(busy) +
          lab.place_of(lab.add({.resources = {.gpu_memory = gib(30), .gpu_compute = 25}}, "p")),
      "00");
}

TEST(Compute, OnACardThatIsCutItChoosesAPartitionWithThatMuch) {
  Lab lab(1);
  lab.node.cards[0].mig = geometry_of();
  const auto job = lab.add({.resources = {.gpu_memory = gib(4), .gpu_compute = 40}});
  EXPECT_EQ(lab.state.jobs.at(job).held()->partition()->profile, "3g.20gb");
}

}  // namespace
}  // namespace tranche::test

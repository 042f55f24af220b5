#include <gmock/gmock.h>

#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// "owner" has a quota of all the cards, and "guest" none.
Lab lab_with_a_guest(std::size_t cards, std::size_t nodes = 1) {
  Lab lab(cards, nodes);
  lab.add_project("owner", static_cast<std::int64_t>(cards * nodes));
  lab.add_project("guest", 0);
  return lab;
}

TEST(Lending, Q6_AnOwnerTakesBackAtOnceAndNoMoreThanItNeeds) {
  auto lab = lab_with_a_guest(4);
  lab.add_many(4, "guest");
  const auto job = lab.add({}, "owner");
  EXPECT_THAT(lab.why(job), HasSubstr("are being paused or ended"));
  EXPECT_EQ(
      lab.state.jobs.at(lab.plan.evictions.at(0).job).status.stop->message,
      "it was preempted for job-5, which needed 1 GPU within the quota of project \"owner\". "
      "Project \"guest\" held 4 GPUs, with a quota of 0 and a fair share of 3; \"owner\" held "
      "0 GPUs, with a quota of 4 and a fair share of 1.");
  lab.settle();
  EXPECT_THAT(lab.let_evicted_go(), SizeIs(1));
  EXPECT_EQ(lab.held_by("owner"), "1");
  EXPECT_EQ(lab.held_by("guest"), "3");
}

TEST(Lending, Q6_TheFewestGpusAreDisturbed) {
  auto lab = lab_with_a_guest(9);
  lab.add({.resources = {.gpus = 2}}, "guest");
  lab.add({.resources = {.gpus = 3}}, "guest");
  const auto four = lab.add({.resources = {.gpus = 4}}, "guest");
  lab.add({.resources = {.gpus = 4}}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(four));
}

TEST(Lending, Q6_ForAWholeCardTheLeastUsedIsCleared) {
  auto lab = lab_with_a_guest(2);
  lab.add(share(35), "guest");
  const auto one = lab.add(share(10), "guest");
  const auto other = lab.add(share(10), "guest");
  lab.add({}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(one, other));
}

TEST(Lending, Q6_OfEqualJobsTheYoungestGoes) {
  auto lab = lab_with_a_guest(1, 3);
  lab.add({}, "guest");
  lab.now += 1h;
  const auto young = lab.add({}, "guest");
  lab.now += 1h;
  lab.add({.policy = {.priority = 1}}, "guest");
  lab.now += 1h;
  lab.add({}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(young)) << "but for one that its owner put first";
}

TEST(Lending, Q6_ABorrowersCpusAreTakenBackToo) {
  auto lab = lab_with_a_guest(2);
  const auto greedy = lab.add({.resources = {.cpus = cpus(16)}}, "guest");
  lab.add({}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(greedy));
}

TEST(Lending, Q6_NoProjectIsTakenBelowItsQuotaForAFairShare) {
  Lab lab(4);
  lab.policy.min_run_time = {};
  lab.add_project("wide", 2);
  lab.add_project("other", 0);
  lab.add({.resources = {.gpus = 4}}, "wide");
  const auto job = lab.add({}, "other");
  EXPECT_THAT(lab.plan.evictions, IsEmpty());
  EXPECT_THAT(lab.why(job), HasSubstr("or taking a project below its quota"));
}

TEST(Lending, Q6_AJobThatIsStillToStartIsNoGroundToEvictItsProjectsOthers) {
  Lab lab(12);
  lab.policy.min_run_time = {};
  lab.add_project("firm", 6);
  lab.add({.resources = {.gpus = 6}, .policy = {.preemptible = false}}, "firm");
  lab.add_project("firm", 0, {});
  lab.add_project("guest", 0).weight = 0;
  lab.add_project("a", 2);
  lab.add_project("b", 2);
  const auto within_quota = lab.add({.resources = {.gpus = 2}}, "a");
  lab.add({.resources = {.gpus = 4}}, "guest");
  lab.add({.resources = {.gpus = 4}}, "a");
  ASSERT_THAT(lab.plan.evictions, SizeIs(1));
  lab.add({.resources = {.gpus = 2}}, "b");
  EXPECT_FALSE(lab.state.jobs.at(within_quota).status.stop);
}

TEST(Lending, Q6_AShareOfTheSurplusWaitsForTheMinimumRunTime) {
  Lab lab(8);
  lab.add_project("light", 2);
  lab.add_project("heavy", 2).weight = 3000;
  lab.add_many(8, "light");
  lab.add_many(6, "heavy");
  lab.let_evicted_go();
  EXPECT_EQ(lab.held_by("heavy"), "2");
  EXPECT_EQ(lab.plan.stale_at, lab.now + 10min);
  EXPECT_THAT(lab.why(JobId{11}), HasSubstr("its minimum run time, the next in 10m"));
  lab.now += 10min;
  lab.settle();
  lab.let_evicted_go();
  EXPECT_EQ(lab.held_by("light"), "3");
  EXPECT_EQ(lab.held_by("heavy"), "5");
  lab.now += 10min;
  lab.settle();
  EXPECT_THAT(lab.plan.evictions, IsEmpty());
}

TEST(Lending, RoomThatIsBeingClearedGoesToNobodyElse) {
  auto lab = lab_with_a_guest(2);
  const auto first = lab.add({}, "guest");
  lab.add({}, "guest");
  const auto job = lab.add({.resources = {.gpus = 2}}, "owner");
  lab.state.jobs.at(first).requeue({});
  lab.settle();
  EXPECT_EQ(lab.place_of(first), "waits");
  lab.let_evicted_go();
  EXPECT_EQ(lab.place_of(job), "01");
}

TEST(Lending, AJobTooLargeForItsShareDoesNotHoldUpItsProjectsQuota) {
  Lab lab(4);
  lab.add_project("small", 1);
  lab.add_project("other", 3);
  lab.add_many(4, "other");
  lab.add({.resources = {.gpus = 4}}, "small");
  const auto within = lab.add({}, "small");
  lab.let_evicted_go();
  EXPECT_NE(lab.place_of(within), "waits");
}

TEST(Lending, Q5_OnlyPreemptibleJobsBorrow) {
  Lab lab(4);
  lab.add_project("vision", 1);
  lab.add({.policy = {.preemptible = false}}, "vision");
  EXPECT_EQ(lab.why(lab.add({.policy = {.preemptible = false}}, "vision")),
            "jobs that cannot be preempted hold 1 of the 1 GPU that project \"vision\" is "
            "guaranteed, and this needs 1 more.");
  EXPECT_NE(lab.place_of(lab.add({}, "vision")), "waits");
}

TEST(Lending, Q8_LoweringAQuotaEndsNothingThatIsNotPreemptible) {
  Lab lab(2);
  lab.add_project("old", 2);
  lab.add({.policy = {.preemptible = false}}, "old");
  const auto preemptible = lab.add({}, "old");
  lab.state.projects.at("old").quota = MilliGpus{};
  lab.add_project("new", 2);
  lab.add_many(2, "new");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(preemptible));
  EXPECT_THAT(lab.let_evicted_go(), IsEmpty());
}

TEST(Lending, Q8_OversoldGuaranteesAreScaledAndLimitsAreNot) {
  Lab lab(4);
  lab.add_project("large", 6, gpus(6));
  lab.add_project("small", 2, gpus(2));
  lab.add_many(4, "large");
  EXPECT_EQ(lab.held_by("large"), "4");
  lab.add_many(2, "small");
  lab.let_evicted_go();
  EXPECT_EQ(lab.held_by("large"), "3");
  EXPECT_EQ(lab.held_by("small"), "1");
}

TEST(Departments, Q8_ALimitHoldsItsProjectsTogetherAndTheyTakeBackFromEachOther) {
  Lab lab(8);
  lab.state.apply(Department{"science", gpus(4)});
  lab.add_project("physics", 2).department = "science";
  lab.add_project("biology", 2).department = "science";
  lab.add_many(5, "physics");
  EXPECT_EQ(lab.why(JobId{5}),
            "department \"science\" holds 4 of its 4 GPUs, and this needs 1 more.");
  lab.add_many(3, "biology");
  EXPECT_THAT(lab.let_evicted_go(), SizeIs(2));
  EXPECT_EQ(lab.held_by("physics"), "2");
  EXPECT_EQ(lab.held_by("biology"), "2");
}

TEST(Departments, Q8_TheSurplusIsDividedAmongDepartmentsFirst) {
  Lab lab(8);
  lab.state.apply(Department{"many"});
  for (const auto* name : {"a", "b", "c"}) lab.add_project(name, 0).department = "many";
  lab.add_project("alone", 0);
  for (const auto* name : {"a", "b", "c", "alone"}) {
    for (int count = 0; count < 8; ++count) lab.queue({}, name);
  }
  lab.settle();
  EXPECT_EQ(lab.held_by("alone"), "4");
}

TEST(Members, Q4_ALimitStopsOneMemberAndNoOther) {
  Lab lab(4);
  lab.add_project("vision", 4).members = {{"@7", 7, 0, gpus(3)}, {"7", 7, 0, gpus(1)}};
  lab.add({}, "vision", 7);
  EXPECT_EQ(lab.why(lab.add({}, "vision", 7)),
            "7 holds 1 of their 1 GPU in project \"vision\", and this needs 1 more.");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 3}}, "vision", 8)), "123");
}

TEST(Members, Q4_WhoeverHoldsLeastGoesFirst) {
  Lab lab(2);
  const auto first = lab.add({}, "default", 7);
  lab.add({}, "default", 7);
  lab.add({.policy = {.priority = 99}}, "default", 7);
  const auto others = lab.add({}, "default", 8);
  lab.finish(first);
  EXPECT_NE(lab.place_of(others), "waits");
}

TEST(Members, Q9_APriorityOrdersOnlyTheirOwnJobs) {
  Lab lab(1);
  const auto blocker = lab.add({}, "default", 9);
  const auto early = lab.add({}, "default", 7);
  const auto others = lab.add({}, "default", 8);
  const auto urgent = lab.add({.policy = {.priority = 5}}, "default", 7);
  const auto late_and_urgent = lab.add({.policy = {.priority = 99}}, "default", 6);
  EXPECT_EQ(lab.plan.wait_of(urgent)->position, 1);
  EXPECT_EQ(lab.plan.wait_of(others)->position, 2);
  EXPECT_EQ(lab.plan.wait_of(late_and_urgent)->position, 3);
  EXPECT_EQ(lab.plan.wait_of(early)->position, 4);
  EXPECT_NE(lab.place_of(blocker), "waits");
}

TEST(Members, Q9_APlaceInTheQueueIsSpentOnce) {
  Lab lab(1);
  const auto blocker = lab.add({});
  const auto anchor = lab.add({.policy = {.priority = -1}}, "default", 1);
  const auto others = lab.add({}, "default", 2);
  const auto one = lab.add({}, "default", 1);
  const auto two = lab.add({}, "default", 1);
  for (const auto next : {blocker, one, others, two, anchor}) {
    ASSERT_EQ(lab.place_of(next), "0") << to_text(next);
    lab.finish(next);
  }
}

TEST(Members, Q9_APriorityChoosesAVictimOnlyAmongTheirOwn) {
  auto lab = lab_with_a_guest(4);
  const auto old = lab.add({}, "guest", 2);
  lab.now += 1h;
  const auto low = lab.add({.policy = {.priority = -1}}, "guest", 1);
  lab.now += 1h;
  const auto middle = lab.add({}, "guest", 2);
  lab.now += 1h;
  const auto high = lab.add({.policy = {.priority = 1}}, "guest", 1);
  for (const auto victim : {low, high, middle, old}) {
    lab.add({}, "owner");
    EXPECT_THAT(lab.let_evicted_go(), ElementsAre(victim));
  }
}

TEST(Lending, Q6_ALongGracePeriodDoesNotKeepTheOwnerWaiting) {
  auto lab = lab_with_a_guest(2);
  const auto lingering = lab.add({.policy = {.grace = 1h}}, "guest");
  lab.now += 1h;
  lab.add({}, "guest");
  lab.state.jobs.at(lingering).status.stop = {EndReason::time_limit, "", lab.now + 1h};
  lab.add({}, "owner");
  const auto stop = lab.state.jobs.at(lingering).status.stop;
  EXPECT_EQ(stop->reason, EndReason::time_limit);
  EXPECT_EQ(stop->kill_at, lab.now + 2min);
  lab.settle();
  EXPECT_THAT(lab.plan.evictions, IsEmpty());
}

TEST(Lending, Q9_AJobWithNoGpuOnlyBorrowsMoreThanHalfOfTheHost) {
  auto lab = lab_with_a_guest(4);
  const Request greedy{.resources = {.gpus = 0, .cpus = cpus(31)}};
  const auto squatter = lab.add(greedy, "guest");
  ASSERT_EQ(lab.place_of(squatter), "");
  const auto one = lab.add({}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(squatter));
  EXPECT_EQ(lab.place_of(one) + lab.place_of(lab.add({}, "owner")), "01");

  Job firm{.spec = {.project = "guest", .request = greedy}};
  firm.spec.request.policy.preemptible = false;
  EXPECT_EQ(verdict(check_could_run(firm, lab.scheduler_input())), "quota-exceeded");
}

TEST(Backfill, OnlyAJobThatEndsBeforeTheHeadIsDueGoesFirst) {
  Lab lab(2);
  lab.add({.policy = {.time_limit = 1h}});
  const auto head = lab.add({.resources = {.gpus = 2}});
  EXPECT_EQ(lab.plan.wait_of(head)->due, lab.now + 1h + 10s);
  EXPECT_EQ(lab.place_of(lab.add({})), "waits");
  EXPECT_EQ(lab.place_of(lab.add({.policy = {.time_limit = 61min}})), "waits");
  EXPECT_EQ(lab.place_of(lab.add({.policy = {.time_limit = 50min, .grace = 1h}})), "waits");
  const auto brief = lab.add({.policy = {.time_limit = 1h}});
  EXPECT_EQ(lab.place_of(brief), "1");
  EXPECT_EQ(lab.state.jobs.at(brief).status.attempt->backfill->ahead_of, head);
}

TEST(Backfill, NothingGoesFirstWhileTheHeadCouldStartAtAnyMoment) {
  Lab lab(2);
  lab.add({});
  lab.add({.resources = {.gpus = 2}});
  EXPECT_EQ(lab.place_of(lab.add({.policy = {.time_limit = 1s}})), "waits");
}

TEST(Backfill, ItWorksUnderAProjectsLimitToo) {
  Lab lab(8);
  lab.add_project("vision", 2, gpus(2));
  lab.add({.policy = {.time_limit = 1h}}, "vision");
  lab.add({.resources = {.gpus = 2}}, "vision");
  EXPECT_EQ(lab.place_of(lab.add({.policy = {.time_limit = 2h}}, "vision")), "waits");
  EXPECT_NE(lab.place_of(lab.add({.policy = {.time_limit = 30min}}, "vision")), "waits");
}

}  // namespace
}  // namespace tranche::test

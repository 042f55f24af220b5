// An owner always gets its quota, whatever the others ask for.

#include <gmock/gmock.h>

#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Request whole(int cards) {
  return {.resources = {.gpus = cards}};
}

TEST(Guarantee, AJobThatStraddlesItsQuotaIsTakenBackAndTakesNothingInReturn) {
  Lab lab(4);
  lab.add_project("wide", 1);
  lab.add_project("owner", 3);
  const auto wide = lab.add(whole(4), "wide");
  const auto job = lab.add({}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(wide));
  for (int day = 0; day < 30; ++day) {
    lab.now += 24h;
    lab.settle();
    ASSERT_THAT(lab.plan.evictions, IsEmpty());
  }
  lab.finish(job);
  EXPECT_EQ(lab.place_of(wide), "0123");
}

TEST(Guarantee, TwoJobsThatBothStraddleDoNotTakeTurns) {
  Lab lab(4);
  lab.policy.min_run_time = {};
  lab.add_project("a", 1);
  lab.add_project("b", 1);
  const auto first = lab.add(whole(3), "a");
  lab.add(whole(3), "b");
  for (int day = 0; day < 60; ++day) {
    lab.now += 24h;
    lab.settle();
    ASSERT_THAT(lab.plan.evictions, IsEmpty());
  }
  EXPECT_EQ(lab.place_of(first), "012");
}

TEST(Guarantee, AStraddlerGoesOnlyIfNoPlainBorrowerWillDo) {
  Lab lab(6);
  lab.add_project("wide", 1);
  lab.add_project("guest", 0);
  lab.add_project("owner", 5);
  lab.add(whole(2), "wide");
  const auto borrower = lab.add(whole(4), "guest");
  lab.add({}, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(borrower));
}

TEST(Guarantee, AnOwnersLargeJobThatOthersBlockDoesNotCostItItsQuota) {
  Lab lab(8);
  lab.add_project("other", 1);
  lab.add_project("owner", 2, gpus(4));
  lab.add(whole(6), "other");
  const auto large = lab.add(whole(4), "owner");
  ASSERT_THAT(lab.plan.evictions, IsEmpty());
  EXPECT_EQ(lab.place_of(lab.add({}, "owner")) + lab.place_of(large), "6waits");
}

TEST(Guarantee, ButItsOwnSmallJobsDoNotStarveIt) {
  Lab lab(4);
  lab.add_project("owner", 2);
  const auto small = lab.add({}, "owner");
  const auto large = lab.add(whole(4), "owner");
  EXPECT_EQ(lab.place_of(lab.add({}, "owner")), "waits");
  lab.finish(small);
  EXPECT_EQ(lab.place_of(large), "0123");
}

TEST(Guarantee, ItShrinksInProportionWithTheCardsInService) {
  Lab lab(8);
  lab.add_project("a", 6);
  lab.add_project("b", 2);
  for (std::size_t card = 4; card < 8; ++card)
    card < 6 ? lab.conditions.cards[card].drained = "fans"
             : lab.conditions.cards[card].fault = "Xid";
  lab.add_many(4, "a");
  lab.add_many(2, "b");
  lab.let_evicted_go();
  EXPECT_EQ(lab.held_by("a") + lab.held_by("b"), "31");
}

TEST(Guarantee, AJobThatCannotBePreemptedWaitsForThoseCardsAndIsNotRefused) {
  Lab lab(4);
  lab.add_project("a", 2);
  lab.add_project("b", 2);
  lab.conditions.cards[3].drained = "fans";
  const auto job = lab.add({.resources = {.gpus = 2}, .policy = {.preemptible = false}}, "a");
  EXPECT_EQ(verdict(check_could_run(lab.state.jobs.at(job), lab.scheduler_input())), "ok");
  EXPECT_THAT(lab.why(job), HasSubstr("hold 0 of the 1.5 GPUs"));
  lab.conditions.cards[3] = {};
  lab.settle();
  EXPECT_EQ(lab.place_of(job), "01");
}

TEST(DominantResource, AJobCountsAsTheCardsThatItsMemoryOrCpusGoWith) {
  Lab lab(8);
  const auto counts = [&](const Resources& resources) {
    const auto job = lab.add({resources});
    const auto held = lab.held_by("default");
    EXPECT_EQ(to_text(holdings(lab.state).at("default").total()), held);
    lab.finish(job);
    return held;
  };
  EXPECT_EQ(counts({.gpu_memory = gib(1), .memory = gib(480)}), "7.5");
  EXPECT_EQ(counts({.cpus = cpus(20), .memory = gib(128)}), "2.5");
  EXPECT_EQ(counts({.cpus = cpus(8), .memory = gib(64)}), "1");
  EXPECT_EQ(counts({.gpu_memory = gib(1)}), "0.025");
}

TEST(DominantResource, ASizeThatWasRoundedUpToOneCpuCountsAsItsSlice) {
  Lab lab(1);
  lab.add_project("typed", 0);
  Request request{.resources = {.gpu_memory = gib(2), .cpus = cpus(1)}};
  lab.add(request, "typed");
  request.resources.size = "a100.1of20";
  lab.add(request);
  EXPECT_EQ(lab.held_by("typed"), "0.125");
  EXPECT_EQ(lab.held_by("default"), "0.05");
}

TEST(DominantResource, SoItBorrowsAndIsTakenBack) {
  Lab lab(8);
  lab.add_project("greedy", 1);
  lab.add_project("owner", 7);
  const auto greedy = lab.add({.resources = {.gpu_memory = gib(1), .memory = gib(500)}}, "greedy");
  lab.add_many(7, "owner");
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(greedy));
  EXPECT_EQ(lab.held_by("owner"), "7");
}

/// `guest` has an old job and a young one, and `default` owns both cards.
struct Borrowed : testing::Test {
  Borrowed() {
    lab.add_project("guest", 0);
    old = lab.add({}, "guest");
    lab.now += 1h;
    young = lab.add({}, "guest");
    lab.now += 2h;
  }

  Lab lab{2};
  JobId old{};
  JobId young{};
};

TEST_F(Borrowed, AJobThatCanBePausedGoesBeforeOneThatWouldLoseItsWork) {
  lab.conditions.unpausable = {young};
  lab.add({});
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(old));
}

TEST_F(Borrowed, AndOneWhoseCopyFitsBeforeOneWhoseCopyDoesNot) {
  lab.state.jobs.at(young).status.attempt->usage = {.gpu_memory = gib(40), .memory = gib(40)};
  lab.add({});
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(old));
}

TEST_F(Borrowed, AGuaranteeIsWorthALongRunAndAFairShareIsNot) {
  lab.conditions.unpausable = {old, young};
  lab.add_project("other", 0);
  lab.add({}, "other");
  EXPECT_THAT(lab.plan.evictions, IsEmpty());
  auto patient = lab;
  patient.policy.longest_loss = 150min;
  patient.settle();
  EXPECT_THAT(patient.let_evicted_go(), ElementsAre(young));
  lab.add({});
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(young));
}

TEST(Gangs, OneIsEvictedAsAWholeAndSoOnlyIfNothingSmallerWillDo) {
  Lab lab(1, 3);
  lab.add_project("guest", 0);
  const auto alone = lab.add({}, "guest");
  lab.now += 1h;
  for (int part = 0; part < 2; ++part) lab.queue({}, "guest").spec.gang = {"g", 2};
  lab.settle();
  lab.add({});
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(alone));
  lab.add({});
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(JobId{2}, JobId{3}));
}

TEST(Gangs, NobodyIsEvictedForOneUnlessAllOfItThenFits) {
  Lab lab(1, 3);
  lab.add_project("guest", 0);
  lab.add_project("firm", 1);
  lab.add_project("owner", 2);
  lab.add({}, "guest");
  lab.add({}, "firm");
  const auto second = lab.add({.policy = {.preemptible = false}}, "owner");
  lab.state.jobs.at(second).spec.project = "firm";
  for (int part = 0; part < 2; ++part) lab.queue({}, "owner").spec.gang = {"g", 2};
  lab.state.jobs.at(JobId{2}).spec.request.policy.preemptible = false;
  lab.settle();
  EXPECT_THAT(lab.plan.evictions, IsEmpty());
  EXPECT_THAT(lab.why(JobId{4}), HasSubstr("for 2 pods at once, and has them for 1"));
  lab.finish(second);
  EXPECT_THAT(lab.plan.starts, IsEmpty());
  EXPECT_THAT(lab.let_evicted_go(), ElementsAre(JobId{1}));
  EXPECT_EQ(lab.held_by("owner"), "2");
}

}  // namespace
}  // namespace tranche::test

// When jobs are expected to start, who goes ahead by a guess, and where a paused job goes on.

#include <gmock/gmock.h>

#include "scheduler/explain/forecast.h"
#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

Request for_at_most(Duration limit, int cards = 1) {
  return {.resources = {.gpus = cards}, .policy = {.time_limit = limit, .grace = {}}};
}

std::size_t host_of(Lab& lab, JobId job) {
  return lab.scheduler_input().cluster.node_named(lab.state.jobs.at(job).held()->node);
}

TEST(Keeping, AWideJobWaitsForTheFewestJobsAndLeavesFreeCardsToOthers) {
  Lab lab(4, 2);
  const auto blocker = lab.add({.resources = {.gpus = 4}});
  lab.add_many(2, "default");
  const auto wide = lab.add({.resources = {.gpus = 4}});
  EXPECT_NE(lab.place_of(lab.add({})), "waits");
  lab.queue({});
  lab.queue({});
  lab.finish(blocker);
  EXPECT_EQ(lab.place_of(wide), "0123");
}

TEST(Keeping, AmongAsManyJobsItWaitsForThoseThatWereYoungestWhenItCame) {
  Lab lab(4, 2);
  const auto old = lab.add({.resources = {.gpus = 3}});
  lab.now += 100h;
  const auto young = lab.add({.resources = {.gpus = 3}});
  lab.now += 1h;
  lab.add({.resources = {.gpus = 4}});
  EXPECT_EQ(host_of(lab, lab.add({})), host_of(lab, old));
  EXPECT_NE(host_of(lab, young), host_of(lab, old));
  EXPECT_EQ(lab.place_of(lab.add({})), "waits");
}

TEST(Forecast, EachJobIsExpectedWhenThoseAheadOfItHaveHadTheirTime) {
  Lab lab(2);
  lab.add(for_at_most(1h));
  lab.add(for_at_most(3h));
  const auto first = lab.add(for_at_most(1h));
  const auto wide = lab.add(for_at_most(1h, 2));
  const auto filler = lab.add(for_at_most(30min));
  const auto endless = lab.add({.resources = {.gpus = 2}});
  lab.add(for_at_most(5h));
  EXPECT_THAT(expected_starts(lab.scheduler_input(), lab.plan),
              ElementsAre(Pair(first, lab.now + 1h), Pair(wide, lab.now + 3h),
                          Pair(filler, lab.now + 2h), Pair(endless, lab.now + 4h)));
}

TEST(Forecast, ItHeedsLimitsDependenciesAndPausedJobs) {
  Lab lab(3);
  lab.add_project("vision", 1, gpus(1));
  lab.add_project("guest", 0);
  lab.measure = [](const Job& /*job*/) { return Footprint{}; };
  const auto borrower = lab.add(for_at_most(9h, 2), "guest");
  lab.add(for_at_most(1h), "vision");
  const auto limited = lab.add(for_at_most(1h), "vision");
  lab.add(for_at_most(5h, 2));
  lab.let_pauses_go_on();
  auto& follower = lab.queue(for_at_most(1h), "vision");
  get<Batch>(follower.kind).after = {{{limited, limited}}};
  lab.settle();
  EXPECT_THAT(expected_starts(lab.scheduler_input(), lab.plan),
              ElementsAre(Pair(borrower, lab.now + 5h), Pair(limited, lab.now + 1h),
                          Pair(follower.id, lab.now + 2h)));
}

/// One card is free, and kept for `head` until an hour from now. Jobs called "eval" take 8 minutes.
struct Guessing : testing::Test {
  Guessing() {
    lab.node.driver_version = "580.1";
    lab.measure = [](const Job& /*job*/) { return Footprint{}; };
    const auto past = add("eval");
    lab.now += 8min;
    auto finished = lab.state.jobs.at(past);
    finished.status.outcome = {.exit_code = 0, .at = lab.now};
    lab.run_times.observe(finished);
    lab.finish(past);
    blocker = lab.add(for_at_most(1h));
    head = lab.add({.resources = {.gpus = 2}});
  }

  JobId add(const std::string& name, std::uint32_t uid = 0, const Request& request = {}) {
    auto& job = lab.queue(request, "default", uid);
    job.spec.name = name;
    lab.settle();
    return job.id;
  }

  Lab lab{2};
  JobId blocker{};
  JobId head{};
};

TEST_F(Guessing, OnlyAUsersLikeJobsThatCanBePausedGoAhead) {
  EXPECT_EQ(lab.place_of(add("train")), "waits");
  EXPECT_EQ(lab.place_of(add("eval", 0, share(10))), "waits");
  EXPECT_EQ(lab.place_of(add("eval", 0, {.policy = {.may_pause = false}})), "waits");
  EXPECT_EQ(lab.place_of(add("eval")), "1");
}

TEST_F(Guessing, NotIfTheyWouldRunIntoTheOthersTime) {
  lab.now += 51min;
  EXPECT_EQ(lab.place_of(add("eval")), "waits");
}

TEST_F(Guessing, OneThatOverrunsIsPausedOnceTheOtherCouldStartAndGoesOnAfterIt) {
  const auto guess = add("eval");
  lab.now += 30min;
  lab.settle();
  EXPECT_THAT(lab.plan.evictions, IsEmpty());
  lab.finish(blocker);
  EXPECT_THAT(lab.state.jobs.at(guess).pause()->message, HasSubstr("it ran longer than those"));
  lab.let_pauses_go_on();
  EXPECT_EQ(lab.place_of(head) + lab.place_of(guess), "01paused");
  lab.finish(head);
  EXPECT_EQ(lab.place_of(guess), "1");
}

TEST_F(Guessing, ItHasTheTimeThatWasExpectedEvenIfTheOtherCouldStartSooner) {
  const auto guess = add("eval");
  lab.finish(blocker);
  EXPECT_EQ(lab.state.jobs.at(guess).pause(), nullptr);
  EXPECT_EQ(lab.plan.stale_at, lab.now + 10min + 1s);
}

TEST_F(Guessing, OneThatCannotBePausedAfterAllIsNotEnded) {
  const auto guess = add("eval");
  lab.now += 30min;
  auto known = lab;
  known.conditions.unpausable = {guess};
  lab.measure = [](const Job& /*job*/) { return Footprint{gib(1000), gib(1000)}; };
  for (auto* each : {&lab, &known}) {
    each->finish(blocker);
    each->settle();
    EXPECT_THAT(each->plan.evictions, IsEmpty());
    EXPECT_THAT(each->let_evicted_go(), IsEmpty());
    EXPECT_EQ(each->place_of(head) + each->place_of(guess), "waits1");
    each->finish(guess);
    EXPECT_EQ(each->place_of(head), "01");
  }
}

/// With the quota, the job that overruns is owed its card. Without, it is owed a fair share.
TEST(Overrunning, ItAndABorrowerThatIsEndedNeverTakeTurns) {
  for (const int quota : {1, 0}) {
    Lab lab(4);
    lab.node.driver_version = "580.1";
    lab.measure = [](const Job& job) {
      return job.policy().may_pause ? Footprint{} : Footprint{gib(1000), gib(1000)};
    };
    lab.add_project("a", quota);
    lab.add_project("b", 1 + 2 * quota);
    auto past = lab.state.jobs.at(lab.add({}, "a"));
    past.status.outcome = {.exit_code = 0, .at = lab.now};
    lab.run_times.observe(past);
    lab.finish(past.id);
    const auto blocker = lab.add(for_at_most(1h), "a");
    lab.add({.policy = {.time_limit = 900h, .preemptible = false}}, "b");
    lab.state.projects.at("a").weight = 0;
    const auto head = lab.add({.resources = {.gpus = 3}, .policy = {.may_pause = false}}, "b");
    const auto guess = lab.add({}, "a");
    ASSERT_NE(lab.place_of(guess), "waits");
    lab.now += 1min;
    lab.finish(blocker);
    lab.state.projects.at("a").weight = lab.state.projects.at("b").weight;
    std::size_t ended = 0;
    for (int round = 0; round < 20; ++round) {
      lab.let_pauses_go_on();
      ended += lab.let_evicted_go().size();
      lab.now += 11min;
    }
    EXPECT_EQ(ended, quota == 1 ? 0 : 1) << lab.why(head);
    EXPECT_FALSE(lab.state.jobs.at(guess).is_paused());
  }
}

/// A borrower is paused on card 1, where an owner's job has no end. Card 0 is free.
struct Stranding : testing::Test {
  Stranding() {
    lab.add_project("guest", 0);
    lab.measure = [](const Job& /*job*/) { return Footprint{.may_move = true}; };
    const auto other = lab.add({}, "guest");
    lab.now += 1min;
    borrower = lab.add({}, "guest");
    lab.add({});
    lab.let_pauses_go_on();
    lab.finish(other);
  }

  Lab lab{2};
  JobId borrower{};
};

TEST_F(Stranding, WithoutAProofItIsToldThatItIsStranded) {
  const auto why = explain(lab.state.jobs.at(borrower), *lab.plan.wait_of(borrower), lab.now);
  EXPECT_EQ(why.reason, "stranded");
  EXPECT_THAT(why.next_step, HasSubstr("tranche requeue job-2"));
}

TEST_F(Stranding, WithOneItGoesOnOnTheFreeCard) {
  lab.conditions.movable_models = {"a100"};
  lab.settle();
  EXPECT_EQ(lab.place_of(borrower), "0");
}

TEST_F(Stranding, NotOnOneThatIsBeingEmptied) {
  lab.conditions.movable_models = {"a100"};
  lab.conditions.cards[0].fault = "its MIG mode is to change";
  lab.conditions.cards[0].awaits_tenants = true;
  lab.settle();
  EXPECT_EQ(lab.place_of(borrower), "paused");
}

TEST_F(Stranding, ButNotOnAnotherModelOrIfItWasPausedWithNoRecordOfItsCards) {
  lab.conditions.movable_models = {"a100", "h100"};
  auto mixed = lab;
  mixed.node.cards[0].model = "h100";
  mixed.settle();
  EXPECT_EQ(mixed.place_of(borrower), "paused");
  lab.state.jobs.at(borrower).status.attempt->pause->footprint.may_move = false;
  lab.settle();
  EXPECT_EQ(lab.place_of(borrower), "paused");
}

TEST(Resuming, ADefaultOfMemoryGivesWayButNotBelowTwiceWhatWasUsed) {
  for (const auto& [used, place] : {std::pair(gib(10), "0"), std::pair(gib(20), "paused")}) {
    Lab lab(2);
    const auto job = lab.add({});
    ASSERT_TRUE(lab.suspend(job, {used, gib(1)}));
    lab.add({.resources = {.memory = gib(98)}});
    lab.resume(job);
    EXPECT_EQ(lab.place_of(job), place);
    if (used == gib(10)) {
      EXPECT_EQ(lab.state.jobs.at(job).held()->memory, gib(30));
    }
  }
}

}  // namespace
}  // namespace tranche::test

#include <gtest/gtest.h>

#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

TEST(Placement, AShareGoesOnTheFullestCardThatHoldsIt) {
  Lab lab(3);
  EXPECT_EQ(lab.place_of(lab.add(share(25))), "0");
  EXPECT_EQ(lab.place_of(lab.add(share(30))), "1");
  EXPECT_EQ(lab.place_of(lab.add(share(10))), "1");
  EXPECT_EQ(lab.place_of(lab.add(share(10))), "0");
  EXPECT_EQ(lab.place_of(lab.add({})), "2");
}

TEST(Placement, E3_SeveralCardsPreferTheFastestLink) {
  Lab lab(4);
  lab.node.cards[0].links[1] = lab.node.cards[1].links[0] = Link::numa_node;
  lab.node.cards[1].links[3] = lab.node.cards[3].links[1] = Link::nvlink;
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 2}})), "13");
}

TEST(Placement, E3_OneSwitchBeatsOneNumaNodeAndALinkedNodeBeatsATighterOne) {
  Lab lab(4, 2);
  const auto link = [](Node& node, std::size_t one, std::size_t other, Link how) {
    node.cards[one].links[other] = node.cards[other].links[one] = how;
  };
  link(lab.node, 0, 1, Link::numa_node);
  link(lab.node, 2, 3, Link::pcie_switch);
  link(lab.more_nodes[0], 0, 2, Link::pcie_switch);
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 2}})), "23");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 2}})), "02");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 2}})), "01");
}

TEST(Placement, E3_OneCardLeavesALinkedPairWhole) {
  Lab lab(3);
  lab.node.cards[0].links[1] = lab.node.cards[1].links[0] = Link::nvlink;
  EXPECT_EQ(lab.place_of(lab.add({})), "2");
}

TEST(Placement, AShareBreaksNoWholeCardWhileAnotherHasRoom) {
  Lab lab(3);
  lab.node.cards[0].model = "t4";
  lab.add({.resources = {.gpu_memory = gib(20)}, .placement = {.gpu_model = "a100"}});
  EXPECT_EQ(lab.place_of(lab.add(share(12))), "1");
}

TEST(Placement, ItLearnsWhichGapsWillBeFilled) {
  const auto place_after = [](const Request& usual) {
    Lab lab(2);
    lab.add(share(24));
    lab.add(share(20));
    for (int count = 0; count < 62; ++count) lab.finish(lab.add(usual));
    return lab.place_of(lab.add(share(4)));
  };
  EXPECT_EQ(place_after(share(12)), "0");
  EXPECT_EQ(place_after(share(16)), "1");
}

TEST(Placement, ItLearnsToSpareTheModelThatOthersInsistOn) {
  Lab lab(2);
  lab.node.cards[0].model = "h100";
  for (int count = 0; count < 4; ++count) lab.finish(lab.add({.placement = {.gpu_model = "h100"}}));
  EXPECT_EQ(lab.place_of(lab.add({})), "1");
}

TEST(Placement, MemoryHeldOutsideIsNeverHandedOut) {
  Lab lab(1);
  lab.conditions.cards[0].outside = gib(25);
  EXPECT_EQ(lab.why(lab.add({})),
            "this needs 1 whole card, and processes outside Tranche hold 25 GiB of card 0.");
  EXPECT_EQ(lab.place_of(lab.add(share(16))), "waits");
  EXPECT_EQ(lab.place_of(lab.add(share(15))), "0");
}

TEST(Placement, AFaultyCardTakesNoWork) {
  Lab lab(2);
  lab.conditions.cards[0].fault = "lost";
  EXPECT_EQ(lab.place_of(lab.add(share(1))), "1");
}

TEST(Placement, AQueuedShareHoldsNobodyUpOnceTheGuardHasFailed) {
  Lab lab(1);
  lab.conditions.shares_refused = {Code::unavailable, "unproved"};
  EXPECT_EQ(lab.why(lab.add(share(1))), "unproved");
  EXPECT_EQ(lab.place_of(lab.add({})), "0");
}

TEST(Placement, DefaultCpusAndMemoryFollowTheSlice) {
  Lab lab(2);
  // The cards' 80 GiB of it are headroom for pausing.
  lab.node.memory = gib(128 + 128 + 80);
  const auto* grant = lab.state.jobs.at(lab.add(share(10))).held();
  EXPECT_EQ(to_text(grant->cpus), "2");
  EXPECT_EQ(to_text(grant->memory), "32 GiB");
}

TEST(Placement, AJobWaitsForTheHostMemoryThatItAskedFor) {
  Lab lab(2);
  lab.add({.resources = {.memory = gib(64)}});
  EXPECT_EQ(lab.why(lab.add({.resources = {.memory = gib(100)}})),
            "this needs 100 GiB of host memory, and other jobs leave 64 GiB.");
}

TEST(Queue, SmallJobsDoNotStarveALargeOne) {
  Lab lab(2);
  const auto first = lab.add(share(10));
  const auto large = lab.add({.resources = {.gpus = 2}});
  const auto small = lab.add(share(1));
  EXPECT_EQ(lab.why(small),
            "this needs 1 GiB on 1 card, and the room that is free is kept for job-2, which is "
            "ahead of it.");
  lab.finish(first);
  EXPECT_EQ(lab.place_of(large), "01");
  EXPECT_EQ(lab.place_of(small), "waits");
}

TEST(Queue, AMomentsOutsideUseDoesNotCostAJobTheCardsThatItKept) {
  Lab lab(2);
  lab.add({});
  lab.add({.resources = {.gpus = 2}});
  const auto small = lab.add({});
  lab.conditions.cards[0] = {.outside = gib(1), .outside_since = Time(Duration(1))};
  lab.settle();
  EXPECT_EQ(lab.place_of(small), "waits");
  lab.conditions.cards[0].outside_since.reset();
  lab.settle();
  EXPECT_EQ(lab.place_of(small), "1");
}

TEST(Queue, AShareKeepsItsTurnUntilTheGuardIsProved) {
  Lab lab(1);
  lab.conditions.guard_unproved = true;
  EXPECT_EQ(lab.place_of(lab.add(share(1))), "waits");
  EXPECT_EQ(lab.place_of(lab.add({})), "waits");
}

TEST(Queue, JobsWithNoGpuCannotLeaveTheCardsIdle) {
  Lab lab(2);
  for (int count = 0; count < 100; ++count) lab.add({.resources = {.gpus = 0}});
  EXPECT_EQ(lab.plan.waits.size(), 92U);
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 2}})), "01");
}

TEST(Queue, LaterJobsUseWhatTheHeadDoesNotWaitFor) {
  Lab lab(2);
  lab.add(share(30));
  lab.add(share(25));
  EXPECT_EQ(lab.place_of(lab.add(share(20))), "waits");
  EXPECT_EQ(lab.place_of(lab.add(share(10))), "0");
}

TEST(Quota, Q2_AJobWaitsAtItsLimitAndDelaysNoOtherProject) {
  Lab lab(4);
  lab.state.apply(Project{"vision", gpus(2)});
  lab.add({}, "vision");
  EXPECT_EQ(lab.why(lab.add({.resources = {.gpus = 2}}, "vision")),
            "project \"vision\" holds 1 of its 2 GPUs, and this needs 2 more.");
  EXPECT_EQ(lab.place_of(lab.add({}, "vision")), "waits");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 2}})), "12");
  EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpus = 0}}, "vision")), "");
}

TEST(Quota, Q2_AJobThatCouldNeverFitIsRefused) {
  Lab lab(2);
  lab.state.apply(Project{"vision", gpus(1)});
  const auto of = [&](const Request& request) {
    return verdict(check_could_run({.spec = {.project = "vision", .request = request}},
                                   lab.scheduler_input()));
  };
  EXPECT_EQ(of({.resources = {.gpus = 2}}), "quota-exceeded");
  EXPECT_EQ(of({.resources = {.gpus = 3}}), "insufficient-capacity");
  EXPECT_EQ(of(share(41)), "insufficient-capacity");
  EXPECT_EQ(of({.placement = {.gpu_model = "t4"}}), "insufficient-capacity");
  EXPECT_EQ(of({.resources = {.cpus = cpus(17)}}), "insufficient-capacity");
  EXPECT_EQ(of({.resources = {.gpus = 2, .gpu_memory = gib(20)}}), "ok");
}

TEST(Quota, Q7_SevenSeventhsFitAQuotaOfOne) {
  Lab lab(2);
  lab.state.apply(Project{"vision", gpus(1)});
  for (int count = 0; count < 7; ++count) {
    EXPECT_EQ(lab.place_of(lab.add({.resources = {.gpu_memory = gib(40) / 7}}, "vision")), "0");
  }
  EXPECT_EQ(to_text(holdings(lab.state).at("vision").total()), "0.994");
  EXPECT_EQ(lab.place_of(lab.add(share(1), "vision")), "waits");
}

TEST(Quota, Q7_ALimitForOneModelSendsWorkToAnother) {
  Lab lab(3);
  lab.node.cards[2].model = "t4";
  lab.state.apply(Project{.name = "vision", .quota = gpus(3), .model_limits = {{"a100", gpus(1)}}});
  EXPECT_EQ(lab.place_of(lab.add({}, "vision")), "0");
  EXPECT_EQ(lab.place_of(lab.add({}, "vision")), "2");
  EXPECT_EQ(lab.place_of(lab.add({}, "vision")), "waits");
}

TEST(Quota, TheDefaultProjectHasWhatNoOtherIsEntitledTo) {
  Lab lab(4);
  lab.state.apply(Project{"vision", MilliGpus{2500}});
  EXPECT_EQ(to_text(Entitlements(lab.state, gpus(4)).of(lab.state.projects.at("default")).limit),
            "1.5");
}

}  // namespace
}  // namespace tranche::test

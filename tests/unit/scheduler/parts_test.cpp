// Jobs on several nodes: where their parts go, and how they end.

#include "control/jobs/parts.h"

#include <gmock/gmock.h>

#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// Nodes of two cards, called "0", "1" and so on, each under the rack that its letter names.
struct Racks : Lab {
  explicit Racks(std::string_view racks) : Lab(2, racks.size()) {
    node.name = "0";
    for (std::size_t number = 0; number < racks.size(); ++number)
      (number == 0 ? node : more_nodes[number - 1]).fabric = racks[number];
  }

  JobId add_on(int nodes, Request request, const std::string& project = "default") {
    request.placement.nodes = nodes;
    const auto parts = control::parts_of(queue(request, project));
    for (const auto& part : parts) state.apply(part);
    settle();
    return parts.front().id;
  }

  [[nodiscard]] std::vector<std::string> nodes_of(JobId first) const {
    std::vector<std::string> names;
    for (const auto& [id, job] : state.jobs) {
      if (job.parts().first == first && job.granted() != nullptr)
        names.push_back(job.granted()->node);
    }
    return names;
  }

  void finish_all(JobId first) {
    std::erase_if(state.jobs, [&](const auto& it) { return it.second.parts().first == first; });
    settle();
  }
};

Request whole_node(std::optional<Duration> limit = std::nullopt) {
  return {.resources = {.gpus = 2}, .policy = {.time_limit = limit}};
}

TEST(Parts, EachHasANodeOfItsOwnUnderTheSmallestRackThatWillDo) {
  Racks lab("abaab");
  EXPECT_THAT(lab.nodes_of(lab.add_on(2, {})), UnorderedElementsAre("1", "4"));
  EXPECT_THAT(lab.nodes_of(lab.add_on(3, {})), UnorderedElementsAre("0", "2", "3"));
  EXPECT_THAT(lab.why(lab.add_on(4, {})), HasSubstr("at most 3"));
}

TEST(Parts, ShareAZoneAndAModel) {
  Racks lab("aaaa");
  lab.node.zone = "other";
  for (auto& card : lab.more_nodes[1].cards) card.model = "h100";
  EXPECT_THAT(lab.nodes_of(lab.add_on(2, {})), UnorderedElementsAre("1", "3"));
}

TEST(Parts, TwoJobsThatWaitDoNotEachKeepHalf) {
  Racks lab("aa");
  const auto small = lab.add({});
  const auto first = lab.add_on(2, whole_node());
  const auto second = lab.add_on(2, whole_node());
  EXPECT_THAT(lab.nodes_of(first), IsEmpty());
  EXPECT_EQ(lab.plan.wait_of(second)->position, 2);
  lab.finish(small);
  EXPECT_THAT(lab.nodes_of(first), UnorderedElementsAre("0", "1"));
  lab.finish_all(first);
  EXPECT_THAT(lab.nodes_of(second), UnorderedElementsAre("0", "1"));
}

TEST(Parts, SmallJobsDoNotStarveOneOfMoreNodesThanAPassMakesReservations) {
  Racks lab(std::string(20, 'a'));
  lab.add_many(40, "default");
  const auto large = lab.add_on(20, whole_node());
  for (int small = 1; small <= 40; ++small) {
    EXPECT_EQ(lab.state.jobs.at(lab.add({})).granted(), nullptr);
    lab.finish(JobId{small});
  }
  EXPECT_EQ(lab.nodes_of(large).size(), 20U);
}

TEST(Parts, AShortJobMayUseTheNodeThatIsReady) {
  Racks lab("aa");
  lab.add(whole_node(2h));
  const auto large = lab.add_on(2, whole_node());
  EXPECT_GE(lab.plan.wait_of(large)->due, lab.now + 2h);
  EXPECT_EQ(lab.state.jobs.at(lab.add(whole_node(3h))).granted(), nullptr);
  EXPECT_NE(lab.state.jobs.at(lab.add(whole_node(1h))).granted(), nullptr);
}

TEST(Parts, KeepNoNodeIdleWhileAWindowBarsAnother) {
  Racks lab("aa");
  lab.conditions.closures.push_back({.window = {"exam", "class"},
                                     .start = lab.now,
                                     .end = lab.now + 4h,
                                     .clear_at = lab.now,
                                     .cards = {{1, 0b11}}});
  const auto large = lab.add_on(2, whole_node());
  EXPECT_THAT(lab.nodes_of(large), IsEmpty());
  const auto small = lab.add({});
  EXPECT_THAT(lab.nodes_of(small), ElementsAre("0"));
  lab.conditions.closures.clear();
  lab.finish(small);
  EXPECT_THAT(lab.nodes_of(large), UnorderedElementsAre("0", "1"));
}

TEST(Parts, BorrowersAreEvictedOnlyUnderARackThatThenHasRoomForAll) {
  Racks lab("aabb");
  lab.add_project("guest", 0);
  lab.add_project("firm", 2);
  lab.add_project("owner", 4);
  std::map<std::string, JobId> on;
  for (const auto* project : {"firm", "guest", "guest", "guest"}) {
    const auto id = lab.add(whole_node(), project);
    on[lab.state.jobs.at(id).granted()->node] = id;
  }
  ASSERT_EQ(on.at("0"), JobId{1});
  const auto large = lab.add_on(2, whole_node(), "owner");
  EXPECT_THAT(lab.let_evicted_go(), UnorderedElementsAre(on.at("2"), on.at("3")));
  EXPECT_THAT(lab.nodes_of(large), UnorderedElementsAre("2", "3"));
}

TEST(Parts, ThePartThatFailedFirstIsNamedThoughItsNodeSaysSoLater) {
  Racks lab("aa");
  lab.add_on(2, {});
  std::vector<control::ObservedPart> parts{{&lab.state.jobs.at(JobId{1})},
                                           {&lab.state.jobs.at(JobId{2})}};
  const auto message_now = [&] {
    for (const auto& job : control::kept_together(parts, lab.now)) lab.state.apply(job);
    return parts.front().job->status.stop.value_or(Stop{}).message;
  };
  parts[0].exit = {.exit_code = 0, .at = lab.now};
  EXPECT_EQ(message_now(), "");
  parts[0].exit = {.exit_code = 1, .at = lab.now};
  EXPECT_THAT(message_now(), HasSubstr("its part 0"));
  EXPECT_THAT(control::common_exits(parts, lab.now), IsEmpty());
  parts[1].exit = {.exit_code = 3, .at = lab.now - 1s};
  EXPECT_THAT(message_now(), HasSubstr("its part 1"));
  const auto has_its_status = testing::Field(&platform::Exit::exit_code, 3);
  EXPECT_THAT(control::common_exits(parts, lab.now), ElementsAre(has_its_status, has_its_status));

  // An evicted part's peer exits within the second, which its kubelet rounds down.
  for (auto& [id, job] : lab.state.jobs) job.status.stop.reset();
  const Time second = std::chrono::floor<std::chrono::seconds>(lab.now);
  parts[0].exit.reset();
  parts[1].exit = {.reason = EndReason::lost, .at = second + 500ms, .is_by_eviction = true};
  EXPECT_THAT(message_now(), HasSubstr("its part 1"));
  parts[0].exit = {.exit_code = 1, .at = second};
  EXPECT_THAT(message_now(), HasSubstr("its part 1"));
  EXPECT_TRUE(parts[0].job->status.stop.value_or(Stop{}).may_requeue());

  // One that is cancelled is not queued again, so neither is its preempted peer.
  lab.state.jobs.at(JobId{1}).status.stop = Stop{EndReason::preempted, "preempted"};
  lab.state.jobs.at(JobId{2}).status.stop = Stop{EndReason::cancelled, "cancelled"};
  EXPECT_EQ(message_now(), "cancelled");
}

}  // namespace
}  // namespace tranche::test

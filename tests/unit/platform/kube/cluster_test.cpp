// Who has which card of a cluster: as a node decides it, and as the server follows it.

#include <gmock/gmock.h>

#include "platform/kube/pods/device_assignment.h"
#include "platform/kube/pools/node_state.h"
#include "scheduler/placement/shape.h"
#include "scheduler/scheduler.h"

namespace tranche::kube {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// Cards 0 and 2 are linked, if there are that many.
Node node_of(const std::string& name, int count) {
  Node node{.name = name, .cpus = cpus(64), .memory = gib(512)};
  for (int card = 0; card < count; ++card) {
    auto& links =
        node.cards
            .emplace_back(Card{fmt::format("{}{}", name, card), card, "t4", "", gib(16), gib(16)})
            .links;
    for (int other = 0; other < count; ++other)
      links.push_back(card + other == 2 && card != other ? Link::nvlink : Link::system);
    links[static_cast<std::size_t>(card)] = Link::self;
  }
  return node;
}

class NodeManager : public testing::Test {
 protected:
  std::vector<std::string> open_devices() const {
    std::vector<std::string> ids;
    for (const auto& each : known.devices()) {
      if (each.is_open) ids.push_back(each.id);
    }
    return ids;
  }

  NodeState known{node_of("a", 3), Orders{"off", {"a0", "a1", "a2"}}, Sample(3),
                  std::vector<bool>(3), std::map<std::string, Holder>()};
  ClaimOrder share{"ns", "pod", "claim", {slice_of(known.node.cards[0], gib(1))}};
};

TEST_F(NodeManager, TakesACardFromThePluginBeforeItServesAClaim) {
  known.orders->claims["job-1.1"] = share;
  EXPECT_THAT(open_devices(), ElementsAre("nvidia1", "nvidia2"));
  EXPECT_TRUE(known.servable("job-1.1"));
}

TEST_F(NodeManager, ServesNoClaimOnACardThatThePluginMayHaveGivenOut) {
  known.orders->claims["job-1.1"] = share;
  known.being_allocated = {"nvidia0"};
  EXPECT_THAT(known.ready(), IsEmpty());
  known.being_allocated.clear();
  known.holders->emplace("nvidia0", Holder{});
  EXPECT_THAT(known.ready(), IsEmpty());
  known.holders.reset();
  EXPECT_THAT(known.ready(), IsEmpty());
}

TEST_F(NodeManager, LeavesThePluginACardThatItHasChosenForAPod) {
  known.being_allocated = {"nvidia0"};
  known.orders->claims["job-1.1"] = share;
  EXPECT_THAT(open_devices(), ElementsAre("nvidia0", "nvidia1", "nvidia2"));
  known.sample[0].fault = "it has fallen off the bus";
  known.sample[0].is_broken = true;
  EXPECT_THAT(open_devices(), ElementsAre("nvidia1", "nvidia2"));
}

TEST_F(NodeManager, KeepsACardForAPodThatWasDeletedByForce) {
  known.prepared["job-1.1"] = known.orders->claims["job-2.1"] = share;
  EXPECT_FALSE(known.servable("job-2.1"));
  known.orders->claims.clear();
  EXPECT_THAT(open_devices(), ElementsAre("nvidia1", "nvidia2"));
}

TEST_F(NodeManager, PrefersLinkedCardsAndLeavesThemTogether) {
  EXPECT_THAT(known.preferred(open_devices(), {}, 2), UnorderedElementsAre("nvidia0", "nvidia2"));
  EXPECT_THAT(known.preferred(open_devices(), {}, 1), ElementsAre("nvidia1"));
}

TEST_F(NodeManager, ChangesNoModeWithoutLeave) {
  known.orders->layout = "1g.5gb";
  EXPECT_EQ(known.settings()[0].mode, MigSetting::Mode::unmanaged);
  EXPECT_THAT(known.devices(), IsEmpty());
}

TEST(Cgroups, NameAProcesssPod) {
  const std::string uid = "0a1b2c3d-0000-4000-8000-123456789abc";
  EXPECT_EQ(pod_in_cgroups("4:memory:/kubepods/burstable/pod" + uid + "/ff\n"), uid);
  EXPECT_EQ(pod_in_cgroups("0::/../kubepods-pod0a1b2c3d_0000_4000_8000_123456789abc.slice/x"), uid);
  EXPECT_EQ(pod_in_cgroups("0::/system.slice/podman.service"), "");
}

class Seats : public testing::Test {
 protected:
  Seats() { state.projects["p"] = {"p", gpus(4)}; }

  Job& add(const std::string& name) {
    const JobId id{std::ssize(state.jobs) + 1};
    cache.pods[name] = {
        .space = "ns", .name = name, .uid = name, .demand = std::make_shared<Demand>()};
    return state.jobs[id] = {.id = id, .spec = {.project = "p"}, .kind = Pod{"ns", name, name}};
  }

  PodFacts& admit(const std::string& name, std::size_t node, std::size_t card) {
    add(name).start({{slice_of(nodes[node].cards[card], {})}, {}, {}, nodes[node].name}, {},
                    Time());
    return cache.pods[name];
  }

  /// Each job's card, or "queued".
  std::vector<std::string> settle(const std::map<std::string, std::string>& holders = {}) {
    for (const auto& node : nodes) {
      Report report;
      for (const auto& card : node.cards) {
        auto& seen = report.cards.emplace_back(card);
        if (holders.contains(card.uuid))
          seen.holders[all_of_a_card] = "ns/" + holders.at(card.uuid);
      }
      cache.leases[node.name].report = std::make_shared<Report>(report);
    }
    for (const auto& job : reseat(cache, nodes, state, {})) state.apply(job);
    EXPECT_THAT(reseat(cache, nodes, state, {}), IsEmpty());
    std::vector<std::string> cards;
    cards.reserve(state.jobs.size());
    for (const auto& [id, job] : state.jobs)
      cards.push_back(job.status.attempt ? job.held()->slices[0].card : "queued");
    return cards;
  }

  void add_group(const std::string& name, int present, int size) {
    for (int each = 0; each < present; ++each) {
      add(name + std::to_string(each)).spec.gang = {name, size};
    }
  }

  std::vector<int> starts() {
    const NodeIndex cluster(nodes);
    const auto plan = schedule({state, cluster, {std::vector<CardCondition>(4)}, {}, {}, Time()});
    std::vector<int> ids;
    ids.reserve(plan.starts.size());
    for (const auto& start : plan.starts) ids.push_back(static_cast<int>(start.job));
    return ids;
  }

  std::vector<Node> nodes{node_of("a", 2), node_of("b", 2)};
  ClusterCache cache;
  State state;
};

TEST_F(Seats, FollowWhatTheKubeletGave) {
  admit("one", 0, 0).node = "a";
  admit("two", 0, 1).node = "a";
  EXPECT_THAT(settle({{"a1", "one"}}), ElementsAre("a1", "a0"));
}

TEST_F(Seats, APodThatIsBoundElsewhereDisplacesAPromise) {
  admit("strayed", 0, 0).node = "b";
  admit("settled", 1, 0).node = "b";
  admit("on its way", 1, 1);
  EXPECT_THAT(settle(), ElementsAre("b1", "b0", "a0"));
}

TEST_F(Seats, AClaimWhoseCardThePluginGaveOutIsPlacedAgain) {
  admit("whole", 0, 0).node = "a";
  admit("share", 0, 1).is_gated = true;
  get<Pod>(state.jobs.at(JobId{2}).kind).claim = "claim";
  EXPECT_THAT(settle({{"a1", "whole"}}), ElementsAre("a1", "queued"));
}

TEST_F(Seats, AClaimOnANodeThatFellSilentIsPlacedAgain) {
  admit("share", 0, 1).is_gated = true;
  get<Pod>(state.jobs.at(JobId{1}).kind).claim = "claim";
  EXPECT_THAT(settle(), ElementsAre("a1"));
  cache.silent.insert("a");
  EXPECT_THAT(settle(), ElementsAre("queued"));
}

TEST_F(Seats, ANodeThatCouldBeGivenBackIsUsedLast) {
  admit("running", 1, 0);
  add("next").spec.request.resources.cpus = cpus(16);
  Workload workload;
  workload.observe(state.jobs.at(JobId{2}).spec.request);
  const auto chosen = [&] {
    const NodeIndex cluster(nodes);
    return schedule({state,
                     cluster,
                     {std::vector<CardCondition>(4)},
                     workload.profile_for(cluster),
                     {},
                     Time()})
        .starts.at(0)
        .grant.node;
  };
  EXPECT_EQ(chosen(), "a");
  for (auto& node : nodes) node.is_elastic = true;
  EXPECT_EQ(chosen(), "b");
}

using Groups = Seats;

TEST_F(Groups, WaitUntilAllTheirPodsExist) {
  add_group("g", 2, 3);
  add("single");
  EXPECT_THAT(starts(), ElementsAre(3));
}

TEST_F(Groups, KeepWhatIsFreeFromLaterPods) {
  admit("running", 0, 0);
  add_group("g", 4, 4);
  add("single");
  EXPECT_THAT(starts(), IsEmpty());
  state.jobs.at(JobId{1}).status.outcome.emplace();
  EXPECT_THAT(starts(), ElementsAre(2, 3, 4, 5));
}

TEST_F(Groups, ThatCouldNeverFitKeepNothing) {
  add_group("g", 5, 5);
  add("single");
  EXPECT_THAT(starts(), ElementsAre(6));
}

TEST_F(Groups, ThatArriveInTurnsDoNotDeadlock) {
  for (int turn = 0; turn < 6; ++turn) {
    add(std::to_string(turn)).spec.gang = {turn % 2 == 0 ? "even" : "odd", 3};
  }
  EXPECT_THAT(starts(), ElementsAre(1, 3, 5));
}

}  // namespace
}  // namespace tranche::kube

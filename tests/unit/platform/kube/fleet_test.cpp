// Which nodes a pool takes, and what a pod's ask comes to among them.

#include <gmock/gmock.h>

#include "platform/kube/client/names.h"
#include "platform/kube/pods/pod_jobs.h"
#include "platform/kube/pools/membership.h"

namespace tranche::kube {
namespace {

class Nodes : public testing::Test {
 protected:
  void add(const std::string& name, Bytes memory, Labels labels) {
    labels[managed_label] = "true";
    cache.nodes[name] = {.name = name, .labels = std::move(labels)};
    Report report;
    report.cards.emplace_back(Card{name + "0", 0, "nvidia-t4", "", memory, memory});
    cache.leases[name].report = std::make_shared<Report>(report);
  }

  Settings settings{.provision = {"true"}};
  Catalog catalog = Catalog::built_in().value();
  ClusterCache cache{&settings, &catalog};
  State state;
};

TEST_F(Nodes, GoToThePoolThatOrderedThem) {
  add("new", gib(16), {{request_label, "for-b"}});
  for (const std::string name : {"a", "b"})
    state.pools[name] = {
        .name = name, .accelerator = {"nvidia-t4"}, .ordered = {{"for-" + name, {}}}};
  const auto nodes_of = [&](const char* name) {
    return with_its_nodes(state.pools.at(name), cache, Fleet(cache, state), state, {}, Time())
        .value()
        .nodes;
  };
  EXPECT_TRUE(nodes_of("a").empty());
  EXPECT_TRUE(nodes_of("b").at("new").provisioned);
}

TEST_F(Nodes, ThatAPodCannotHaveDoNotSizeItsFraction) {
  add("large", gib(40), {{"size", "large"}});
  add("small", gib(16), {});
  cache.spaces["ns"] = {"p"};
  state.projects["p"] = {"p"};
  const auto half_for = [&](const char* selector) {
    cache.pods["uid"] = PodFacts::of(parse_json(fmt::format(
        R"({{"metadata":{{"namespace":"ns","uid":"uid","annotations":{{"gpu-fraction":"0.5"}}}},
            "spec":{{"containers":[{{"name":"main"}}],"nodeSelector":{},
                     "schedulingGates":[{{"name":"{}"}}]}}}})",
        selector, gate_name)));
    return adopt_pods(cache, Fleet(cache, state), state, Time()).jobs.at(0).resources().gpu_memory;
  };
  EXPECT_EQ(half_for("{}"), gib(8));
  EXPECT_EQ(half_for(R"({"size":"large"})"), gib(20));
}

}  // namespace
}  // namespace tranche::kube

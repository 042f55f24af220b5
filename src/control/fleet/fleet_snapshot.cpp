#include "control/fleet/fleet_snapshot.h"

namespace tranche::control {

Node as_one_node(Node cluster, const std::vector<Node>& nodes) {
  auto indexes = std::make_shared<std::unordered_map<std::string, std::size_t>>();
  for (const auto& node : nodes) {
    cluster.cpus += node.cpus;
    cluster.memory += node.memory;
    for (const auto& card : node.cards) {
      indexes->emplace(card.uuid, cluster.cards.size());
      cluster.cards.push_back(card);
    }
    if (cluster.driver_version.empty() ||
        branch_of(node.driver_version) < branch_of(cluster.driver_version)) {
      cluster.driver_version = node.driver_version;
      cluster.cuda_version = node.cuda_version;
    }
  }
  cluster.indexes = std::move(indexes);
  return cluster;
}

}  // namespace tranche::control

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/fleet/sample.h"
#include "scheduler/capacity/node_index.h"

namespace tranche::control {

/// A node of a cluster that Tranche may use, whether a pool has it or not.
struct NodeInfo {
  /// With all its cards, of which a pool may take only some.
  Node node;
  /// May be empty.
  std::string pool;
  std::string machine_type;
  /// Why it takes no work, or could join no pool.
  std::optional<std::string> obstacle;
  /// Whether its containers can be given shares, and partitions that are cut on demand.
  bool takes_claims = false;
  /// The UUIDs of the cards whose MIG mode is on, and whether the operator lets that be changed.
  std::set<std::string> in_mig_mode;
  bool may_change_mig_mode = false;
  /// Whether its cards are cut as its pool says, and Kubernetes has been told of them.
  bool is_set_up = false;
  /// What the device plugin offers there.
  int devices = 0;
};

/// One look at a whole cluster.
struct FleetSnapshot {
  /// By name.
  std::vector<NodeInfo> sites;
  /// Those that are in pools. Each of the next two has one for each of their cards, in order.
  std::vector<Node> nodes;
  Sample sample;
  std::vector<CardCondition> conditions;
  /// By name: why a node takes no new work.
  std::map<std::string, std::string> closed;
  /// As `Conditions::prospects`.
  std::shared_ptr<const NodeIndex> prospects;
};

/// The cluster as one machine, with the cards of all its nodes in order.
Node as_one_node(Node cluster, const std::vector<Node>& nodes);

}  // namespace tranche::control

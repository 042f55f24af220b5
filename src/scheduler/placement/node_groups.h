#pragma once

#include <string>
#include <vector>

#include "scheduler/placement/shape.h"

namespace tranche {

/// Nodes that could run the parts of one job: they share a zone, a fabric and a model of card.
struct NodeGroup {
  std::string name;
  /// Each would serve one part if it were idle.
  std::vector<std::size_t> nodes;
};

/// In the order of their names.
std::vector<NodeGroup> node_groups_for(const Shape& shape, const NodeIndex& cluster);

/// Refuses a request for more nodes than any group has, even with those that pools could add.
Result<> check_has_nodes_for(const Request& request, const NodeIndex& cluster,
                             const NodeIndex* prospects = nullptr);

}  // namespace tranche

#include "scheduler/placement/node_groups.h"

#include <algorithm>
#include <map>
#include <set>

namespace tranche {

std::vector<NodeGroup> node_groups_for(const Shape& shape, const NodeIndex& cluster) {
  std::map<std::string, std::set<std::size_t>> by_name;
  for (const auto& option : shape.options) {
    const auto& kind = cluster.kinds()[option.kind];
    for (const auto number : kind.nodes) {
      const auto& node = cluster.nodes()[number];
      if (!node.takes_parts || node.cpus == MilliCpus{} || node.cpus < shape.cpus ||
          node.memory < shape.memory ||
          count_of(cluster.cards_of(number, option.kind)) < option.count)
        continue;
      by_name[fmt::format("{} {} {}", node.zone, node.fabric, option.count > 0 ? kind.model : "")]
          .insert(number);
    }
  }
  std::vector<NodeGroup> groups;
  groups.reserve(by_name.size());
  for (const auto& [name, nodes] : by_name) groups.push_back({name, {nodes.begin(), nodes.end()}});
  return groups;
}

Result<> check_has_nodes_for(const Request& request, const NodeIndex& cluster,
                             const NodeIndex* prospects) {
  // By their names, since a prospect may be a node that is there already.
  std::map<std::string, std::set<std::string>> groups;
  for (const auto* index : {&cluster, prospects}) {
    if (index == nullptr) continue;
    Shapes shapes(*index);
    const auto& shape = shapes.of(request);
    for (const auto& group : shape ? node_groups_for(*shape, *index) : std::vector<NodeGroup>()) {
      for (const auto node : group.nodes) groups[group.name].insert(index->nodes()[node].name);
    }
  }
  std::int64_t most = 0;
  for (const auto& [name, nodes] : groups) most = std::max(most, std::ssize(nodes));
  const int wanted = request.placement.nodes.value_or(1);
  if (most >= wanted) return {};
  if (most == 0) {
    return at_field("nodes", fail(Code::insufficient_capacity,
                                  "no node that suits has the RDMA resource that each part of a "
                                  "job gets.\nAsk an administrator to check jobs.rdma."));
  }
  return at_field(
      "nodes",
      fail(Code::insufficient_capacity,
           "this needs {0} nodes with the same zone, rack and model of card, and at most {1} that "
           "suit have those in common.\nAsk for --nodes {1} or fewer. See them: tranche node list",
           wanted, most));
}

}  // namespace tranche

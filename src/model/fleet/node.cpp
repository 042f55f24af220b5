#include "model/fleet/node.h"

#include <algorithm>

#include "core/text.h"

namespace tranche {

Capabilities::Capabilities() {
  static const Error alone{
      Code::invalid_state,
      "pools are made of a cluster's nodes, and this is one server.\nTo cut its cards, "
      "set mig under [[cards]] in its configuration."};
  static const Capabilities usual({{Capability::multi_node, alone},
                                   {Capability::pools, alone},
                                   {Capability::node_agent, alone}},
                                  "this is one server");
  *this = usual;
}

std::optional<std::size_t> Node::index_of(const std::string& uuid) const {
  if (indexes) {
    const auto known = indexes->find(uuid);
    return known == indexes->end() ? std::nullopt : std::optional(known->second);
  }
  const auto found = std::ranges::find(cards, uuid, &Card::uuid);
  if (found == cards.end()) return std::nullopt;
  return static_cast<std::size_t>(found - cards.begin());
}

std::vector<std::string> Node::models() const {
  std::vector<std::string> models;
  for (const auto& card : cards) {
    if (std::ranges::count(models, card.model) == 0) models.push_back(card.model);
  }
  return models;
}

const VgpuType* vgpu_named(const std::vector<VgpuType>& types, std::string_view name) {
  const auto found = std::ranges::find(types, lowercase(name),
                                       [](const VgpuType& type) { return lowercase(type.name); });
  return found == types.end() ? nullptr : &*found;
}

int branch_of(std::string_view driver_version) {
  return parse_integer<int>(driver_version.substr(0, driver_version.find('.'))).value_or(0);
}

bool is_sure_of_pausing(const Node& whole, std::size_t cards) {
  // A card that a device plugin has given cannot be given to another pod.
  return whole.can(Capability::pause) &&
         (cards == 0 ||
          (!obstacle_to_checkpoints(whole, cards) && !whole.unmet.contains(constraint_of_shares)));
}

std::optional<std::string> obstacle_to_checkpoints(const Node& node, std::size_t cards) {
  const auto parts = split(node.driver_version, '.');
  const std::pair release(branch_of(node.driver_version),
                          parts.size() > 1 ? parse_integer<int>(parts[1]).value_or(0) : 0);
  if (release.first < 570)
    return fmt::format("driver {} cannot move a job's GPU memory to the host", node.driver_version);
  if (release >= std::pair(575, 57) || cards == node.cards.size()) return std::nullopt;
  return fmt::format("driver {} cannot resume a job that has only some of the server's cards",
                     node.driver_version);
}

}  // namespace tranche

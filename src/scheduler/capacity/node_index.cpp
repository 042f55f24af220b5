#include "scheduler/capacity/node_index.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tranche {
namespace {

std::vector<Node> with_first(const Node& first, std::vector<Node> nodes) {
  nodes.insert(nodes.begin(), first);
  return nodes;
}

std::optional<Link> only_link_in(const Node& node) {
  std::optional<Link> found;
  for (const auto& card : node.cards) {
    for (const auto link : card.links) {
      if (link == Link::self) continue;
      if (found && link != *found) return std::nullopt;
      found = link;
    }
  }
  return found.value_or(Link::system);
}

}  // namespace

NodeIndex::NodeIndex(std::vector<Node> nodes) : nodes_(std::move(nodes)) {
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    const auto& cards = nodes_[node].cards;
    index_.push_back({card_count(), {}, only_link_in(nodes_[node])});
    by_name_.emplace(nodes_[node].name, node);
    if (cards.empty()) enrol({}, node);
    for (const auto& card : cards) kind_by_card_.push_back(enrol(card, node));
  }
  cards_by_node_and_kind_.resize(nodes_.size() * kinds_.size());
  std::map<std::tuple<MilliCpus, Bytes, std::vector<std::size_t>, std::vector<Link>, bool>,
           std::size_t>
      firsts;
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    std::vector<std::size_t> kinds;
    std::vector<Link> links;
    for (std::size_t card = 0; card < nodes_[node].cards.size(); ++card) {
      const auto kind = kind_of({node, card});
      auto& alike = cards_by_node_and_kind_[node * kinds_.size() + kind];
      alike |= only_card(card);
      kinds_[kind].most_in_a_node = std::max(kinds_[kind].most_in_a_node, count_of(alike));
      kinds.push_back(kind);
      std::ranges::copy(nodes_[node].cards[card].links, std::back_inserter(links));
    }
    index_[node].first_alike = firsts
                                   .try_emplace({nodes_[node].cpus, nodes_[node].memory, kinds,
                                                 links, nodes_[node].is_elastic},
                                                node)
                                   .first->second;
  }
  places_by_node_and_kind_.resize(cards_by_node_and_kind_.size());
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    for (std::uint32_t place = 0; const auto node : kinds_[kind].nodes)
      places_by_node_and_kind_[node * kinds_.size() + kind] = place++;
  }
  divide_hosts();
}

void NodeIndex::divide_hosts() {
  for (auto& kind : kinds_) {
    std::int64_t cards = 0;
    for (const auto number : kind.nodes) {
      const auto& node = nodes_[number];
      kind.cpus_of_a_card += node.cpus;
      kind.host_memory_of_a_card += node.memory;
      kind.largest_node = std::max(kind.largest_node, node.all_gpus());
      cards += std::ssize(node.cards);
    }
    kind.cpus_of_a_card = kind.cpus_of_a_card / std::max<std::int64_t>(cards, 1);
    kind.host_memory_of_a_card = kind.host_memory_of_a_card / std::max<std::int64_t>(cards, 1);
  }
}

NodeIndex::NodeIndex(const Node& fleet, std::vector<Node> nodes)
    : NodeIndex(with_first(fleet, std::move(nodes))) {
  auto& whole = whole_.emplace(fleet);
  auto indexes = std::make_shared<std::unordered_map<std::string, std::size_t>>();
  for (const auto& node : nodes_) {
    whole.cpus += node.cpus;
    whole.memory += node.memory;
    if (node.unmet.contains(constraint_of_shares)) whole.unmet.insert(constraint_of_shares);
    for (const auto& card : node.cards) {
      indexes->emplace(card.uuid, whole.cards.size());
      whole.cards.push_back(card);
    }
    if (whole.driver_version.empty() ||
        branch_of(node.driver_version) < branch_of(whole.driver_version)) {
      whole.driver_version = node.driver_version;
      whole.cuda_version = node.cuda_version;
    }
  }
  whole.indexes = std::move(indexes);
}

std::size_t NodeIndex::enrol(const Card& card, std::size_t node) {
  auto kind = std::ranges::find_if(kinds_, [&](const CardKind& each) {
    return each.model == card.model && each.memory == card.memory &&
           each.unmet == nodes_[node].unmet && each.vgpus == card.passthrough.vgpus &&
           (each.mig == card.mig || (each.mig && card.mig && *each.mig == *card.mig));
  });
  if (kind == kinds_.end()) {
    kind = kinds_.insert(
        kind, {card.model, card.memory, card.usable_memory, card.mig, nodes_[node].unmet});
    kind->vgpus = card.passthrough.vgpus;
    kind->serves_only_vgpus = card.passthrough.serves_only_vgpus;
  }
  kind->usable_memory = std::min(kind->usable_memory, card.usable_memory);
  const auto number = static_cast<std::size_t>(kind - kinds_.begin());
  if (kind->nodes.empty() || kind->nodes.back() != node) {
    kind->nodes.push_back(node);
    index_[node].kinds.push_back(number);
  }
  return number;
}

CardPlace NodeIndex::place_of(std::size_t number) const {
  const auto node = std::ranges::upper_bound(index_, number, {}, &Entry::first_card) - 1;
  return {static_cast<std::size_t>(node - index_.begin()), number - node->first_card};
}

std::size_t NodeIndex::node_named(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? 0 : found->second;
}

}  // namespace tranche

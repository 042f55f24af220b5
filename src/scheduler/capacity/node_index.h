#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/fleet/node.h"

namespace tranche {

/// Some of one node's cards: a bit for each index.
using CardSet = std::uint64_t;

inline constexpr int most_cards_in_a_node = 64;

constexpr CardSet only_card(std::size_t index) {
  return CardSet{1} << index;
}
constexpr std::size_t first_of(CardSet cards) {
  return static_cast<std::size_t>(std::countr_zero(cards));
}
constexpr int count_of(CardSet cards) {
  return std::popcount(cards);
}

/// Calls `visit` with each index, from the lowest.
template <typename Visit>
constexpr void for_each_card(CardSet cards, Visit visit) {
  for (; cards != 0; cards &= cards - 1) visit(first_of(cards));
}

/// Cards that can stand in for each other. Nodes with no card have a kind too, with no model.
struct CardKind {
  std::string model;
  Bytes memory;
  Bytes usable_memory;
  std::shared_ptr<const MigGeometry> mig;
  /// As its nodes have it.
  std::set<std::string> unmet;
  /// Those that have such cards.
  std::vector<std::size_t> nodes;
  int most_in_a_node = 0;
  std::vector<VgpuType> vgpus;
  bool serves_only_vgpus = false;
  /// The CPUs and memory that go with one card, over all its nodes.
  MilliCpus cpus_of_a_card;
  Bytes host_memory_of_a_card;
  /// The most cards, of any kind, that one of its nodes has.
  MilliGpus largest_node;
};

struct CardPlace {
  std::size_t node = 0;
  std::size_t card = 0;
};

/// The nodes, indexed for scheduling. It says what there is, and nothing of what is in use.
class NodeIndex {
 public:
  /// There is at least one, and none has more than `most_cards_in_a_node`.
  explicit NodeIndex(std::vector<Node> nodes);
  /// For a `fleet` whose nodes come and go. An empty node is put first, to hold the work of those
  /// that have left.
  NodeIndex(const Node& fleet, std::vector<Node> nodes);

  /// All the nodes as one machine, with their cards in order.
  [[nodiscard]] const Node& whole() const { return whole_ ? *whole_ : nodes_.front(); }

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<CardKind>& kinds() const { return kinds_; }
  [[nodiscard]] std::size_t card_count() const { return kind_by_card_.size(); }
  [[nodiscard]] MilliGpus capacity() const { return gpus(std::ssize(kind_by_card_)); }

  /// Where a card comes among all the cards, node by node.
  [[nodiscard]] std::size_t number_of(CardPlace place) const {
    return index_[place.node].first_card + place.card;
  }
  [[nodiscard]] CardPlace place_of(std::size_t number) const;
  [[nodiscard]] std::size_t kind_of(CardPlace place) const {
    return kind_by_card_[number_of(place)];
  }
  [[nodiscard]] const std::vector<std::size_t>& kinds_in(std::size_t node) const {
    return index_[node].kinds;
  }
  [[nodiscard]] CardSet cards_of(std::size_t node, std::size_t kind) const {
    return cards_by_node_and_kind_[node * kinds_.size() + kind];
  }
  /// Where the node comes among those that have that kind, which it must have.
  [[nodiscard]] std::uint32_t place_in_kind(std::size_t node, std::size_t kind) const {
    return places_by_node_and_kind_[node * kinds_.size() + kind];
  }
  /// The link between any two of the node's cards, if it is the same for all.
  [[nodiscard]] std::optional<Link> only_link(std::size_t node) const {
    return index_[node].only_link;
  }

  /// The first node that placement cannot tell from it when both are idle. It may be the node
  /// itself.
  [[nodiscard]] std::size_t first_alike(std::size_t node) const { return index_[node].first_alike; }

  /// The first node if none has that name, as after a lone server has been renamed.
  [[nodiscard]] std::size_t node_named(const std::string& name) const;

 private:
  struct Entry {
    std::size_t first_card = 0;
    std::vector<std::size_t> kinds;
    std::optional<Link> only_link;
    std::size_t first_alike = 0;
  };

  std::size_t enrol(const Card& card, std::size_t node);
  void divide_hosts();

  std::vector<Node> nodes_;
  std::optional<Node> whole_;
  std::vector<CardKind> kinds_;
  std::vector<Entry> index_;
  std::vector<std::size_t> kind_by_card_;
  std::vector<CardSet> cards_by_node_and_kind_;
  std::vector<std::uint32_t> places_by_node_and_kind_;
  std::unordered_map<std::string, std::size_t> by_name_;
};

}  // namespace tranche

#include "scheduler/placement/topology.h"

#include <algorithm>
#include <tuple>

namespace tranche {
namespace {

/// The slowest link from the card to any of `others`, and then all those links together.
std::pair<Link, int> distance(const Card& card, CardSet others) {
  std::pair far(Link::self, 0);
  for_each_card(others, [&](std::size_t other) {
    far = {std::max(far.first, card.links[other]),
           far.second + static_cast<int>(card.links[other])};
  });
  return far;
}

CardSet grown_from(std::size_t seed, const Node& node, CardSet among, int count) {
  auto chosen = only_card(seed);
  while (count_of(chosen) < count) {
    std::optional<std::pair<std::pair<Link, int>, std::size_t>> nearest;
    for_each_card(among & ~chosen, [&](std::size_t card) {
      const std::pair candidate(distance(node.cards[card], chosen), card);
      nearest = std::min(nearest.value_or(candidate), candidate);
    });
    if (!nearest) break;
    chosen |= only_card(nearest->second);
  }
  return chosen;
}

}  // namespace

LinkedCards best_linked(const NodeIndex& cluster, std::size_t node, CardSet among, int count) {
  if (count == 0) return {};
  if (const auto link = cluster.only_link(node)) {
    auto rest = among;
    for (int taken = 0; taken < count; ++taken) rest &= rest - 1;
    return {among & ~rest, count > 1 ? *link : Link::self};
  }
  const auto& whole_node = cluster.nodes()[node];
  LinkedCards best;
  std::tuple<Link, int, int> best_rank;
  for_each_card(among, [&](std::size_t seed) {
    const auto chosen = grown_from(seed, whole_node, among, count);
    auto slowest = Link::self;
    int within = 0;
    int to_the_rest = 0;
    for_each_card(chosen, [&](std::size_t card) {
      const auto [link, sum] = distance(whole_node.cards[card], chosen);
      slowest = std::max(slowest, link);
      within += sum;
      to_the_rest += distance(whole_node.cards[card], among & ~chosen).second;
    });
    const std::tuple rank(slowest, within, -to_the_rest);
    if (best.cards != 0 && rank >= best_rank) return;
    best = {chosen, slowest};
    best_rank = rank;
  });
  return best;
}

}  // namespace tranche

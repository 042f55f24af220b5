#include "platform/local/cards/probe_room.h"

namespace tranche::local {

std::vector<Card> cards_with_room_for_a_probe(const control::Snapshot& snapshot) {
  // Well over the probe's cap, so that it is the guard and not a full card that refuses.
  constexpr Bytes room_needed = mib(2560);
  const auto& node = snapshot.node();
  std::vector<Bytes> taken;
  taken.reserve(node.cards.size());
  for (const auto& condition : snapshot.conditions().cards) taken.push_back(condition.outside);
  for (const auto* job : snapshot.state().active_jobs()) {
    if (job->held() == nullptr) continue;
    for (const auto& slice : job->held()->slices) {
      if (const auto index = node.index_of(slice.card)) taken[*index] += slice.memory;
    }
  }
  std::vector<Card> cards;
  for (auto index = node.cards.size(); index-- > 0;) {
    if (snapshot.conditions().cards[index].takes_work() && !node.cards[index].mig &&
        node.cards[index].usable_memory >= taken[index] + room_needed)
      cards.push_back(node.cards[index]);
  }
  return cards;
}

}  // namespace tranche::local

#include "scheduler/preemption/least_harm.h"

#include <algorithm>

namespace tranche {

void LeastHarm::assess(const NodeRoom& room, std::span<const Evictable> evictable) {
  cards_.resize(room.cards.size());
  std::ranges::transform(room.cards, cards_.begin(), [](const CardRoom& card) {
    return OnCard{.free = card.free, .could_be_free = card.free};
  });
  for (const auto& each : evictable) {
    const auto& use = each.tenant->use;
    for_each_card(use.cards, [&](std::size_t index) {
      auto& card = cards_[index];
      const double for_a_byte = each.harm / static_cast<double>(use.of_each_card.count);
      if (card.tenants++ == 0)
        std::tie(card.least, card.least_for_a_byte) = std::pair(each.harm, for_a_byte);
      card.least_for_a_byte = std::min(card.least_for_a_byte, for_a_byte);
      card.all += each.harm;
      card.part += each.harm / count_of(use.cards);
      card.could_be_free += use.of_each_card;
    });
  }
  could_be_emptied_ = 0;
  for (auto* harms : {&to_empty_, &parts_to_empty_}) {
    harms->clear();
    harms->reserve(cards_.size());
  }
  for_each_card(room.undisturbed, [&](std::size_t card) {
    if (cards_[card].tenants != room.cards[card].tenants) return;
    could_be_emptied_ |= only_card(card);
    to_empty_.emplace_back(cards_[card].all, only_card(card));
    parts_to_empty_.emplace_back(cards_[card].part, only_card(card));
  });
  std::ranges::sort(to_empty_, {}, &Harms::value_type::first);
  std::ranges::sort(parts_to_empty_, {}, &Harms::value_type::first);
  of_any_ = evictable.empty() ? cannot_serve : evictable.front().harm;
}

/// Emptying some cards harms no less than emptying any one of them, or than their parts together.
double LeastHarm::to_empty(int count, CardSet among) const {
  if (count_of(among) < count) return cannot_serve;
  const auto for_cheapest = [&](const Harms& harms, auto visit) {
    int left = count;
    for (auto each = harms.begin(); left > 0; ++each) {
      if ((among & each->second) == 0) continue;
      visit(each->first);
      --left;
    }
  };
  double dearest = 0;
  double parts = 0;
  for_cheapest(to_empty_, [&](double harm) { dearest = harm; });
  if (count > 1) for_cheapest(parts_to_empty_, [&](double harm) { parts += harm; });
  return std::max(dearest, parts);
}

double LeastHarm::to_fit(const Option& option, CardSet among) const {
  if (option.slice == SliceKind::whole) return to_empty(option.count, among & could_be_emptied_);
  // Where a partition fits is a matter of places rather than of bytes, and is left to the search.
  if (option.profile != nullptr) return among != 0 ? 0 : cannot_serve;
  int possible = 0;
  double least = cannot_serve;
  for_each_card(among, [&](std::size_t index) {
    const auto& card = cards_[index];
    if (card.could_be_free < option.takes) return;
    ++possible;
    const auto lacking = option.takes - card.free;
    least = std::min(least, lacking <= Bytes{}
                                ? 0
                                : std::max(card.least, card.least_for_a_byte *
                                                           static_cast<double>(lacking.count)));
  });
  return possible >= option.count ? least : cannot_serve;
}

}  // namespace tranche

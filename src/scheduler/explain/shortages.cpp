#include "scheduler/explain/shortages.h"

#include <algorithm>

namespace tranche {
namespace {

Bytes largest_slice(const NodeRoom& room, std::size_t card, const MigGeometry* mig) {
  if (mig == nullptr) return room.cards[card].free;
  Bytes largest;
  for (const auto& profile : mig->profiles()) {
    if (room.start_for(card, profile)) largest = std::max(largest, profile.memory);
  }
  return largest;
}

}  // namespace

bool Shortages::has_cards(std::size_t node, const Option& option) const {
  const auto& room = (*room_)[node];
  return !room.drained &&
         count_of(room_->cards_for(node, option, room.kept_from(never).cards)) >= option.count;
}

Shortages::Finding Shortages::look(const Shape& shape) const {
  Finding found;
  auto& busy = found.cards;
  for (std::size_t number = 0; number < shape.options.size(); ++number) {
    const auto& option = shape.options[number];
    const auto& kind = room_->cluster().kinds()[option.kind];
    for (const auto node : kind.nodes) {
      const auto& room = (*room_)[node];
      const auto suitable = room_->cluster().cards_of(node, option.kind) & room.open;
      const auto with_room = room.with_room(option, suitable);
      busy.suitable += count_of(suitable);
      busy.with_room = std::max(busy.with_room, count_of(with_room));
      for_each_card(option.slice == SliceKind::whole ? 0 : suitable, [&](std::size_t card) {
        busy.most_free = std::max(busy.most_free, largest_slice(room, card, kind.mig.get()));
        const auto& left = room.cards[card];
        if (option.slice == SliceKind::share && left.free >= option.takes)
          busy.most_time_free = std::max(busy.most_time_free.value_or(0), 1000 - left.time);
      });
      if (count_of(with_room) < option.count) continue;
      if (!has_cards(node, option)) {
        const auto keep = std::ranges::find_if(
            room.keeps, [&](const Keep& each) { return (each.cards & with_room) != 0; });
        if (keep != room.keeps.end() && !busy.kept_for) {
          busy.kept_for = keep->job;
          busy.kept_until = keep->until;
        }
      } else if (!found.node || room.free.cpus > (*room_)[*found.node].free.cpus) {
        found.node = node;
        found.option = number;
      }
    }
  }
  return found;
}

WaitCause Shortages::of(const Shape& shape) {
  if (known_.size() <= shape.cards_id) known_.resize(shape.cards_id + 1);
  auto& found = known_[shape.cards_id];
  if (!found || (found->node && !has_cards(*found->node, shape.options[found->option]))) {
    found = look(shape);
  }
  if (!found->node) return found->cards;

  const auto& room = (*room_)[*found->node];
  const auto& option = shape.options[found->option];
  const bool crowded = room.is_crowded_without_gpu(shape, option);
  const auto needed = crowded ? room.full_host(shape, option) : room.least_host(shape, option);
  const auto free = crowded ? room.most_without_gpu - room.held_without_gpu
                            : room.free - room.kept_from(never).host;
  if (needed.cpus > free.cpus)
    return CpusBusy{needed.cpus, std::max(free.cpus, MilliCpus{}), crowded};
  if (needed.memory > free.memory)
    return MemoryBusy{needed.memory, std::max(free.memory, Bytes{}), crowded};
  // The room that there is is of a model that the project may hold no more of.
  return CardsBusy{.suitable = found->cards.suitable};
}

}  // namespace tranche

// The part of a pass that keeps reservations and planned drains.
//
// What a job may not use is kept from it as room is kept for a job that is ahead. Those bars are
// changed before each job's turn, so every way of placing it heeds them.

#include "scheduler/pass.h"

namespace tranche {

void Pass::clear_windows() {
  for (const auto& closure : input_.conditions.closures) {
    if (input_.now < closure.clear_at) continue;
    for (const auto& [node, cards] : closure.cards) {
      for (auto* tenant : accounts_.tenants_on(node)) {
        const auto& job = *tenant->job;
        const bool is_there = closure.is_of_whole_node || (tenant->use.cards & cards) != 0;
        if (!is_there || tenant->leaving || job.is_paused() || !concerns(closure, job) ||
            ends_before(closure, job, input_.now) ||
            (!job.policy().preemptible && !can_pause_for(closure, job, input_)))
          continue;
        plan_.evictions.push_back({.job = job.id, .for_window = closure.window});
        Accounts::set_leaving(*tenant, true);
      }
    }
  }
}

void Pass::set_bar(std::size_t node, const WindowBars::Bar& bar) {
  const auto& all = *room_[node].node;
  const bool is_closed = open_nodes_ && !open_nodes_->contains(node);
  const Keep keep{.cards = is_closed ? ~CardSet{} : bar.cards,
                  .host = is_closed || bar.is_whole_node ? Host{all.cpus, all.memory} : Host{}};
  room_.bar(node, keep);
  if (reclaimer_) reclaimer_->bar(node, keep);
}

void Pass::bar_as_class(std::size_t number) {
  if (number == barred_as_) return;
  for (const auto& [node, bar] : bars_.bars_of(barred_as_)) set_bar(node, {});
  for (const auto& [node, bar] : bars_.bars_of(number)) set_bar(node, bar);
  barred_as_ = number;
  packer_.expect_room_back();
  shortages_.forget();
}

/// Its project's own reserved cards, which nobody else can use, or else cards that it would not
/// have to leave.
std::optional<Spot> Pass::place_with_foresight(const Waiter& waiter, Options options) {
  const auto own_class = barred_as_;
  const auto& bars = bars_.bars_of(own_class);
  std::optional<Spot> spot;
  for (const auto& closure : input_.conditions.closures) {
    if (!is_open_to(closure, waiter.job->spec.project, input_.now) ||
        waiter.job->resources().gpus == 0)
      continue;
    for (const auto& [node, cards] : closure.cards) {
      if (open_nodes_ && !open_nodes_->contains(node)) continue;
      const auto bar = bars.contains(node) ? bars.at(node) : WindowBars::Bar{};
      room_.bar(node, {.cards = bar.cards | ~cards});
      if (!bar.is_whole_node) spot = packer_.place_on(node, *waiter.shape, options, never);
      set_bar(node, bar);
      if (spot) return spot;
    }
  }
  bar_as_class(bars_.class_of(*waiter.job, true));
  if (barred_as_ != own_class) spot = packer_.place(*waiter.shape, options);
  bar_as_class(own_class);
  return spot;
}

std::optional<WindowInWay> Pass::window_on_free_room(const Waiter& waiter) const {
  for (const auto& [node, bar] : bars_.bars_of(barred_as_)) {
    for (const auto& option : waiter.shape->options) {
      const auto free = room_.cards_for(node, option, 0);
      if (count_of(free) >= option.count && (bar.is_whole_node || (free & bar.cards) != 0))
        return in_the_way(*bar.closure, *waiter.job, input_);
    }
  }
  return std::nullopt;
}

Time Pass::next_turn_of_windows() const {
  auto next = never;
  for (const auto& closure : input_.conditions.closures) {
    for (const auto time : {closure.clear_at, closure.start, closure.end}) {
      if (time > input_.now) next = std::min(next, time);
    }
  }
  return next;
}

}  // namespace tranche

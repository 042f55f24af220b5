// The part of a pass that starts a gang's jobs all together or not at all. A gang has one turn, so
// two that wait cannot each keep a part of what the other needs.

#include <algorithm>

#include "scheduler/pass.h"
#include "scheduler/queue/turns.h"

namespace tranche {
namespace {

/// Takes room for the job on the first node that has some. `taken` has the nodes that have changed.
bool take_first_fit(const Waiter& waiter, const Room& room, Time gone_by,
                    std::map<std::size_t, NodeRoom>& taken) {
  for (const auto& option : waiter.shape->options) {
    for (const auto node : room.cluster().kinds()[option.kind].nodes) {
      const auto& left = taken.contains(node) ? taken.at(node) : room[node];
      const auto kept = left.kept_from(gone_by);
      const auto cards =
          left.with_room(option, room.cluster().cards_of(node, option.kind) & ~kept.cards);
      if (count_of(cards) < option.count) continue;
      const auto host = left.host_for(*waiter.shape, option, kept.host);
      if (!host) continue;
      const auto start =
          option.profile != nullptr ? left.start_for(first_of(cards), *option.profile) : 0;
      auto use = spot_at(node, option, left.nearest_to_room(option, cards), start.value_or(0)).use;
      use.host = left.least_host(*waiter.shape, option);
      taken.try_emplace(node, left).first->second.take(use);
      return true;
    }
  }
  return false;
}

std::size_t how_many_fit(const std::vector<Waiter>& gang, const Room& room, Time now) {
  std::map<std::size_t, NodeRoom> taken;
  std::size_t count = 0;
  for (const auto& waiter : gang) {
    if (!take_first_fit(waiter, room, expected_end(*waiter.job, now), taken)) break;
    ++count;
  }
  return count;
}

}  // namespace

void Pass::decide_for_gang(const Waiter& first) {
  if (const auto known = short_gangs_->with_room.find(first.job->id);
      known != short_gangs_->with_room.end()) {
    wait_as_gang(first, known->second);
    return;
  }
  const bool is_admitted = !admitted(first, expected_end(*first.job, input_.now)).empty() ||
                           first.right() != Right::none;
  const auto with_room = is_admitted ? how_many_fit(*first.gang, room_, input_.now) : 0;
  const bool may_fit =
      with_room == first.gang->size() || (may_reclaim_ && first.right() != Right::none);
  if (!may_fit || !find_room_for_gang(first)) wait_as_gang(first, with_room);
}

/// False if it has changed nothing.
bool Pass::find_room_for_gang(const Waiter& first) {
  const auto& gang = *first.gang;
  const auto right = first.right();
  const auto starts = plan_.starts.size();
  const auto awaited = plan_.awaited.size();
  const auto placed = [&] { return plan_.starts.size() - starts + plan_.awaited.size() - awaited; };
  for (const auto& waiter : gang) {
    const auto before = placed();
    if (!find_room_for_member(waiter, right) && before == 0) return false;
    if (placed() > before) continue;
    short_gangs_->with_room.emplace(first.job->id, before);
    return true;
  }
  if (plan_.awaited.size() > awaited) hold_back_starts(first, starts);
  return true;
}

bool Pass::find_room_for_member(const Waiter& waiter, Right right) {
  if (!reservations_ || !could_take_what_is_reserved(waiter, *reservations_))
    return find_room(waiter, right);
  decide_beside(*reservations_, waiter);
  return true;
}

void Pass::hold_back_starts(const Waiter& first, std::size_t from) {
  for (const auto& start : std::span(plan_.starts).subspan(from)) {
    plan_.awaited.push_back({input_.cluster.node_named(start.grant.node),
                             {start.grant.held_cpus(), start.grant.memory}});
    first.owner->project->awaited += start.grant.counts();
    add_wait({start.job, Clearing{}});
  }
  plan_.starts.resize(from);
}

void Pass::wait_as_gang(const Waiter& first, std::size_t with_room) {
  const auto& gang = *first.gang;
  const auto waits = plan_.waits.size();
  if (admitted(first, never).empty()) {
    wait_for_limit(first);
    for (const auto& waiter : std::span(gang).subspan(explained_ ? 1 : gang.size()))
      add_wait({waiter.job->id, plan_.waits.back().cause});
    return;
  }
  // One that could never fit, or runs only on what nobody wants, keeps nothing.
  bool keeps = !is_oversize(first);
  if (keeps) {
    if (input_.known_room == nullptr && !empty_room_)
      empty_room_.emplace(input_.cluster, input_.conditions);
    keeps = how_many_fit(gang, empty_room_ ? *empty_room_ : input_.known_room->empty, input_.now) ==
            gang.size();
  }
  for (const auto& waiter : gang) {
    keeps ? wait(waiter)
          : add_wait({waiter.job->id, explained_ ? shortages_.of(*waiter.shape) : WaitCause()});
  }
  std::optional<Time> due = Time::min();
  const auto own = std::span(plan_.waits).subspan(waits);
  for (const auto& each : own) due = due && each.due ? std::max(due, each.due) : std::nullopt;
  for (auto& each : own) {
    each.due = due;
    if (with_room == 0) continue;
    each.cause = Withheld{
        fmt::format("group \"{}\" needs room and quota for {} pods at once, and has them for {}.",
                    first.job->spec.gang.value_or(Gang{}).name, gang.size(), with_room),
        "they can all start"};
  }
}

}  // namespace tranche

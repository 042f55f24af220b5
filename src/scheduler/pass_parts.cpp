// The part of a pass that places a job on several nodes: a gang whose jobs each have a node of
// their own, all in one node group. The other nodes are barred meanwhile, as a window bars them, so
// each part is placed, backfilled and cleared for as any job is.

#include <algorithm>

#include "scheduler/pass.h"
#include "scheduler/queue/turns.h"
#include "scheduler/reservations/reservation.h"

namespace tranche {
namespace {

/// Each try that fails half way costs a whole pass.
constexpr int most_groups_tried = 8;

bool serves_a_part(const NodeRoom& room, std::size_t node, const Shape& shape,
                   const NodeIndex& cluster, const Keep& kept) {
  return std::ranges::any_of(shape.options, [&](const Option& option) {
    const auto cards = room.with_room(option, cluster.cards_of(node, option.kind) & ~kept.cards);
    return count_of(cards) >= option.count && room.host_for(shape, option, kept.host);
  });
}

Impossible lack_of_nodes(const Request& request, const NodeIndex& cluster) {
  const auto has_nodes = check_has_nodes_for(request, cluster);
  return {has_nodes ? Error{} : has_nodes.error()};
}

}  // namespace

/// How many of one group's nodes would serve a part.
struct Pass::GroupRoom {
  const NodeGroup* group = nullptr;
  std::size_t now = 0;
  /// If all the jobs that can be preempted were.
  std::size_t if_cleared = 0;
  /// Once all jobs have ended.
  std::size_t in_the_end = 0;
  /// Whether jobs there have been evicted for this one.
  bool is_being_cleared = false;

  [[nodiscard]] bool may_serve(std::size_t parts, bool is_admitted, bool may_clear) const {
    return (is_admitted && now >= parts) || (may_clear && if_cleared >= parts);
  }
};

Pass::GroupRoom Pass::room_in(const NodeGroup& group, const Waiter& first) const {
  GroupRoom found{&group};
  const auto gone_by = expected_end(*first.job, input_.now);
  for (const auto node : group.nodes) {
    auto room = room_[node];
    const auto kept = room.kept_from(gone_by);
    const auto count = [&](std::size_t& nodes, const Keep& from) {
      if (serves_a_part(room, node, *first.shape, input_.cluster, from)) ++nodes;
    };
    const auto release = [&](bool those_that_can_go) {
      for (const auto* tenant : accounts_.tenants_on(node)) {
        if ((tenant->leaving || tenant->preemptible_since != never) == those_that_can_go)
          room.release(tenant->use);
      }
    };
    count(found.now, kept);
    release(true);
    count(found.if_cleared, kept);
    release(false);
    const auto bar = std::ranges::find(room.keeps, JobId{}, &Keep::job);
    count(found.in_the_end, bar != room.keeps.end() ? *bar : Keep{});
    found.is_being_cleared =
        found.is_being_cleared || std::ranges::any_of(*first.gang, [&](const Waiter& part) {
          return part.job->status.cleared_node == room.node->name;
        });
  }
  return found;
}

void Pass::decide_for_parts(const Waiter& first) {
  const auto& job = *first.job;
  const auto needed = first.gang->size();
  const auto wait_for = [&](const WaitCause& cause) {
    for (const auto& part : *first.gang) add_wait({part.job->id, cause});
  };
  const auto groups = node_groups_for(*first.shape, input_.cluster);
  std::vector<GroupRoom> rooms;
  for (const auto& group : groups) {
    if (group.nodes.size() >= needed) rooms.push_back(room_in(group, first));
  }
  if (rooms.empty()) {
    wait_for(lack_of_nodes(job.spec.request, input_.cluster));
    return;
  }
  // Of those with room, the one with least to spare, which leaves the large ones to large jobs.
  std::ranges::stable_sort(rooms, {}, [&](const GroupRoom& it) {
    return std::tuple(it.now < needed, !it.is_being_cleared, it.in_the_end < needed,
                      std::max(it.now, needed) - std::min(it.now, needed));
  });

  const bool is_admitted = !admitted(first, expected_end(job, input_.now)).empty();
  const bool may_clear = may_reclaim_ && first.right() != Right::none;
  for (int tried = 0; const auto& room : rooms) {
    const std::pair key(job.id, static_cast<std::size_t>(room.group - groups.data()));
    if (!room.may_serve(needed, is_admitted, may_clear)) continue;
    if (++tried > most_groups_tried) break;
    if (short_gangs_->tried_in_vain.contains(key)) continue;
    const auto placed = find_room_for_parts(first, *room.group);
    if (placed > 0 && placed < needed) short_gangs_->tried_in_vain.insert(key);
    if (placed > 0) return;
  }

  if (admitted(first, never).empty()) {
    wait_as_gang(first, 0);
    return;
  }
  const auto& best = rooms.front();
  const Withheld cause{
      fmt::format("it needs room on {} nodes of one zone and rack at once, and {} of them {} it.",
                  needed, std::min(best.now, needed), best.now == 1 ? "has" : "have"),
      "all its parts can start together"};
  // One that waits for a node to be mended, or runs only on what nobody wants, keeps nothing.
  if (best.in_the_end < needed || is_oversize(first)) {
    wait_for(cause);
  } else {
    keep_room_for_parts(first, *best.group, cause);
  }
}

std::size_t Pass::find_room_for_parts(const Waiter& first, const NodeGroup& group) {
  const auto right = first.right();
  const auto starts = plan_.starts.size();
  const auto awaited = plan_.awaited.size();
  std::size_t placed = 0;
  confined_to(group, [&] {
    for (const auto& part : *first.gang) {
      const std::pair before(plan_.starts.size(), plan_.awaited.size());
      const bool has_changed = find_room_for_member(part, right);
      const bool starts_now = plan_.starts.size() > before.first;
      if (!starts_now && plan_.awaited.size() == before.second) {
        // So that what it has changed is not taken for nothing.
        if (has_changed) placed = std::max<std::size_t>(placed, 1);
        return;
      }
      const auto node = starts_now ? input_.cluster.node_named(plan_.starts.back().grant.node)
                                   : plan_.awaited.back().node;
      if (open_nodes_) open_nodes_->erase(node);
      set_bar(node, {});
      ++placed;
    }
  });
  if (plan_.awaited.size() > awaited) hold_back_starts(first, starts);
  return placed;
}

/// Each node is kept until the last of them is due, so shorter jobs may use those that are ready.
void Pass::keep_room_for_parts(const Waiter& first, const NodeGroup& group,
                               const WaitCause& cause) {
  const auto& parts = *first.gang;
  std::vector<Reservation> found;
  std::optional<Time> due = input_.now;
  const auto keep_nodes = [&] {
    for (const auto& part : parts) {
      const auto options = admitted(part, never);
      const auto ready = packer_.place(*part.shape, options);
      const auto its =
          ready
              ? Reservation{ready->use.node, {{}, ready->use.cards, ready->use.host, input_.now}}
              : reserve(part, options, room_, accounts_, queue_, input_.policy.packing, input_.now);
      due = due && its && its->keep.until ? std::max(due, its->keep.until) : std::nullopt;
      if (!its) return;
      if (open_nodes_) open_nodes_->erase(its->node);
      set_bar(found.emplace_back(*its).node, {});
    }
  };
  if (jobs_reserved_for_ < most_reservations) {
    ++jobs_reserved_for_;
    ++hold_ups_;
    confined_to(group, keep_nodes);
  } else {
    due.reset();
  }
  for (auto& [node, keep, among_jobs_without_gpu] : found) {
    keep_on(node, {first.job->id, keep.cards, keep.host, due});
    if (due && std::ranges::count(nodes_open_to_backfill_, node) == 0)
      nodes_open_to_backfill_.push_back(node);
  }
  promise(first, *std::ranges::min_element(first.shape->options, {}, &Option::cost),
          Scope::department, due);
  for (const auto& part : parts) add_wait({.job = part.job->id, .cause = cause, .due = due});
}

void Pass::confined_to(const NodeGroup& group, const std::function<void()>& work) {
  const auto set_all_bars = [&] {
    const auto& bars = bars_.bars_of(barred_as_);
    for (std::size_t node = 0; node < input_.cluster.nodes().size(); ++node)
      set_bar(node, bars.contains(node) ? bars.at(node) : WindowBars::Bar{});
    packer_.expect_room_back();
    shortages_.forget();
  };
  // What fails on these nodes may well succeed on others.
  auto dead_ends = dead_ends_;
  open_nodes_.emplace(group.nodes.begin(), group.nodes.end());
  set_all_bars();
  work();
  open_nodes_.reset();
  set_all_bars();
  dead_ends_ = std::move(dead_ends);
}

}  // namespace tranche

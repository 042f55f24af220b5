// The part of a pass that keeps the promises made to flexible GPUs.

#include <algorithm>

#include "scheduler/pass.h"
#include "scheduler/preemption/eviction_choice.h"

namespace tranche {

void Pass::evict(std::span<Tenant* const> victims, const Job& job, MilliGpus needed) {
  const auto stake = accounts_.owner_of(job).project->stake();
  for (auto* tenant : victims) {
    plan_.evictions.push_back({tenant->job->id, tenant->member->project->stake(), job.parts().first,
                               job.spec.project, stake, needed, job.is_instance_run()});
    Accounts::set_leaving(*tenant, true);
  }
}

void Pass::honour(const Job& job, const Grant& claim) {
  const auto tenant =
      tenant_of(job, room_.use_of(claim), room_, accounts_, input_.policy, input_.now);
  const auto& conditions = input_.conditions;
  const bool needs_guard = !claim.slices.empty() && claim.slices.front().kind == SliceKind::share;
  if (needs_guard && (conditions.guard_unproved || conditions.shares_refused)) {
    add_wait({job.id, GuardUnproved{}});
  } else if (has_room_for(room_[tenant.use.node], tenant.use)) {
    plan_.starts.push_back({job.id, claim});
  } else {
    const auto displaces = claim.slices.empty() ? Displaces::nobody : Displaces::any_preemptible;
    if (const auto victims = in_the_way_of(tenant.use, room_, accounts_, displaces))
      evict(*victims, job, claim.counts());
    await(job, tenant.use);
  }
  room_.take(tenant.use);
  accounts_.add(tenant);
}

bool Pass::could_take_what_is_reserved(const Waiter& waiter, const GpuReservations& holds) const {
  return !waiter.job->policy().preemptible && waiter.shape->least_cost > MilliGpus{} &&
         std::ranges::any_of(waiter.shape->options,
                             [&](const Option& option) { return holds.any_of(model_of(option)); });
}

void Pass::decide_beside(GpuReservations& holds, const Waiter& waiter) {
  const auto& shape = *waiter.shape;
  const auto options = admitted(waiter, never);
  if (options.empty()) {
    wait_for_limit(waiter);
    return;
  }
  auto& dead_ends = dead_ends_of(shape);
  Want want;
  for (const auto* option : options) want.options.push_back(*option);
  auto spots = dead_ends.all_reserved ? std::vector<Spot>() : holds.spots_for(want);
  const auto leaves_room = [&](const Spot& spot) {
    return holds.fit(model_of(*spot.option), &spot.use);
  };
  // A card that is free and has no spot is one that paused work must go back to.
  const bool is_reserved =
      dead_ends.all_reserved || (spots.empty() ? packer_.place(shape, options).has_value()
                                               : std::ranges::none_of(spots, leaves_room));
  if (is_reserved) {
    dead_ends.all_reserved = options.size() == shape.options.size() || dead_ends.all_reserved;
    // It keeps nothing from those behind it, since its wait may have no end.
    add_wait({waiter.job->id, Reserved{}});
    return;
  }
  std::erase_if(spots, [&](const Spot& spot) {
    return (spot.use.cards & room_[spot.use.node].kept_from(never).cards) != 0;
  });
  for (auto& spot : spots) {
    const auto& room = room_[spot.use.node];
    spot.use.host = room.least_host(shape, *spot.option) + room.kept_from(never).host;
  }
  auto displaces = waiter.right() == Right::quota ? Displaces::straddlers : Displaces::borrowers;
  if (input_.conditions.guard_unproved && waiter.job->resources().gpu_memory)
    displaces = Displaces::nobody;
  if (const auto way = best_way(spots, room_, accounts_, displaces, &holds, input_.now)) {
    take_way(waiter, *way);
    holds.take(way->spot.use);
  } else {
    wait_for_room(waiter, options);
  }
}

void Pass::take_way(const Waiter& waiter, const Way& way) {
  auto spot = way.spot;
  const auto& room = room_[spot.use.node];
  const auto& shape = *waiter.shape;
  if (has_room_for(room, spot.use)) {
    spot.use.host =
        room.host_for(shape, *spot.option, room.kept_from(never).host).value_or(spot.use.host);
    start(waiter, spot);
    return;
  }
  spot.use.host = room.least_host(shape, *spot.option);
  clear_way(waiter, {spot, way.victims});
}

void Pass::clear_way(const Waiter& waiter, const Way& way) {
  const auto& spot = way.spot;
  evict(way.victims, *waiter.job, spot.option->cost());
  if (!way.victims.empty())
    plan_.clearings.emplace_back(waiter.job->id, room_[spot.use.node].node->name);
  settle_on(waiter, spot);
  waiter.owner->project->awaited += spot.option->cost();
  await(*waiter.job, spot.use);
  reclaimer_.reset();
}

}  // namespace tranche

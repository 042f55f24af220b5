// Victims are chosen as though they would be ended. `carried_out` then pauses those that have been
// measured and that there is host memory for.

#include "scheduler/pass.h"

#include <algorithm>
#include <ranges>

#include "scheduler/queue/turns.h"
#include "scheduler/reservations/reservation.h"

namespace tranche {

Pass::Pass(const SchedulerInput& input, std::span<const Job* const> jobs, Detail detail,
           ShortGangs& short_gangs)
    : input_(input),
      jobs_(jobs),
      short_gangs_(&short_gangs),
      explained_(detail == Detail::explained),
      room_(input.known_room != nullptr ? input.known_room->empty
                                        : Room(input.cluster, input.conditions)),
      accounts_(input.state, input.cluster, room_.in_service(),
                std::ranges::any_of(
                    jobs, [](const Job* job) { return job->resources().gpu_compute.has_value(); })),
      own_shapes_(input.cluster, input.conditions.shares_refused),
      bars_(input),
      queue_(input, accounts_,
             input.shapes != nullptr &&
                     input.shapes->is_for(input.cluster, input.conditions.shares_refused)
                 ? *input.shapes
                 : own_shapes_,
             bars_),
      packer_(room_, input.workload_profile, input.policy.packing),
      shortages_(room_) {}

Plan Pass::run() && {
  std::vector<const Job*> queued;
  for (const auto* job : jobs_) {
    if (job->status.outcome) continue;
    job->status.attempt ? count_running(*job) : queued.push_back(job);
  }
  for (const auto* job : jobs_ | std::views::filter(&Job::is_later_part))
    further_parts_.insert(job->id);
  clear_windows();
  if (!input_.state.gpus.empty()) {
    accounts_.count_unused(input_.state);
    reservations_.emplace(input_);
  }
  if (!input_.state.instances.empty()) {
    std::erase_if(queued, [&](const Job* job) {
      if (job->is_instance_run()) honour(*job, job->reserved_grant());
      return job->is_instance_run();
    });
    wake_instances();
  }
  for (const auto* job : queued) queue_.add(*job);
  queue_.close_gangs();
  for (const auto& backlog : input_.backlogs) queue_.add(backlog);
  if (explained_) plan_.waits.reserve(queued.size());

  std::vector<std::vector<Waiter>> lines;
  for (auto& account : accounts_.projects()) {
    account.recent_use += account.project->recent_use.as_of(input_.now, input_.policy.half_life);
    put_paused_first(account, lines.emplace_back(queue_.order_of(account)));
    for (const auto& waiter : lines.back()) {
      if (waiter.cost > MilliGpus{}) grain_ = std::min(grain_, waiter.cost);
    }
  }
  accounts_.divide(room_.in_service(), grain_);
  for (const auto& account : accounts_.projects()) {
    plan_.shares[account.project->name] = {account.share, account.recent_use,
                                           account.meter.held + account.wanted > account.share};
  }
  if (!queued.empty() || !returning_.empty() || !input_.backlogs.empty()) survey_lending();
  take_turns(
      std::move(lines), [this](const Waiter& waiter) { take_turn(waiter); },
      [this](const Waiter& waiter) { return waits_for_others(waiter); });
  finish_backlogs();
  bar_as_class(0);
  for (const auto* job : idle_returning_) decide_for_idle(*job);
  go_stale_at(std::min(next_turn_of_windows(), queue_.next_begin()));
  if (explained_) add_explanations();
  return std::move(plan_);
}

void Pass::go_stale_at(std::optional<Time> time) {
  if (time && *time < plan_.stale_at.value_or(never)) plan_.stale_at = time;
}

void Pass::add_explanations() {
  std::ranges::sort(queue_.held_back(), {}, &Wait::job);
  for (auto& wait : queue_.held_back()) add_wait(std::move(wait));
  std::ranges::sort(plan_.waits, {}, &Wait::job);
}

void Pass::count_running(const Job& job) {
  if (!job.status.attempt) return;
  const auto granted = input_.known_room != nullptr ? input_.known_room->uses.at(job.id)
                                                    : room_.use_of(job.status.attempt->grant);
  auto tenant = tenant_of(job, granted, room_, accounts_, input_.policy, input_.now);
  weigh_loss(tenant);
  note_guess(tenant);
  room_.take(tenant.use);
  accounts_.add(tenant);
  queue_.count_running(job);
  host_is_lent_ = host_is_lent_ || tenant.borrows_host;
  any_has_a_pause_ = any_has_a_pause_ || job.pause() != nullptr;
  if (job.is_paused()) {
    note_paused(job, granted, *tenant.member);
    return;
  }
  tenant.member->project->recent_use +=
      RecentUse::of(*job.status.attempt, input_.now, input_.policy.half_life);
  if (tenant.model != nullptr) grain_ = std::min(grain_, tenant.counts);
}

void Pass::weigh_loss(Tenant& tenant) const {
  const auto& job = *tenant.job;
  if (!job.status.attempt) return;
  const auto& attempt = *job.status.attempt;
  tenant.is_idle = input_.conditions.idle.contains(job.id);
  tenant.would_lose_work = job.is_paused() || input_.conditions.unpausable.contains(job.id);
  if (!input_.policy.pause || !job.policy().may_pause || job.status.stop || job.is_paused() ||
      !input_.cluster.whole().can(Capability::pause) ||
      room_[tenant.use.node].node->unmet.contains(constraint_of_shares))
    return;
  tenant.is_dear_to_end =
      !tenant.is_idle && attempt.run_time(input_.now) > input_.policy.longest_loss;
  tenant.kept_if_paused.memory =
      attempt.usage.memory.value_or(Bytes{}) +
      attempt.usage.gpu_memory.value_or(Bytes{}) * std::ssize(attempt.grant.slices);
  if (input_.cluster.whole().can(Capability::node_agent))
    tenant.kept_if_paused = larger_of(tenant.kept_if_paused, tenant.use.host);
}

void Pass::survey_lending() {
  bool any_leaving = false;
  for (const auto& account : accounts_.projects()) {
    const auto stake = account.stake();
    lent_ += left_of(stake.held, stake.guarantee);
    any_leaving = any_leaving || account.meter.leaving > MilliGpus{};
    if (stake.held <= std::max(stake.share, stake.guarantee)) continue;
    for (const auto* tenant : account.tenants) {
      if (tenant->leaving || tenant->preemptible_since == never) continue;
      const auto until = tenant->preemptible_since + input_.policy.min_run_time;
      if (until > input_.now) protected_until_ = std::min(protected_until_.value_or(never), until);
    }
  }
  may_reclaim_ = lent_ > MilliGpus{} || any_leaving || host_is_lent_;
}

Pass::DeadEnds& Pass::dead_ends_of(const Shape& shape) {
  if (dead_ends_.size() <= barred_as_) dead_ends_.resize(barred_as_ + 1);
  auto& by_shape = dead_ends_[barred_as_];
  if (by_shape.size() <= shape.id) by_shape.resize(shape.id + 1);
  return by_shape[shape.id];
}

const std::string& Pass::model_of(const Option& option) const {
  return input_.cluster.kinds()[option.kind].model;
}

Options Pass::admitted(const Waiter& waiter, Time gone_by) {
  return options_where(waiter, [&](const Meter& meter, const Option& option) {
    return meter.admits(option.cost() + waiter.cost - waiter.shape->least_cost, gone_by);
  });
}

/// Whether it would have no room even if its own project's jobs all ended.
bool Pass::waits_for_others(const Waiter& waiter) const {
  const auto has_room_on = [&](std::size_t node, const auto& has_room) {
    auto room = room_[node];
    for (const auto* tenant : accounts_.tenants_on(node)) {
      if (tenant->leaving || tenant->member->project == waiter.owner->project)
        room.release(tenant->use);
    }
    return has_room(room);
  };
  if (waiter.job->is_paused()) {
    const auto& use = own_return(*waiter.job);
    return !has_room_on(use.node,
                        [&](const NodeRoom& room) { return room.without_room(use) == 0; });
  }
  auto needed = waiter.gang != nullptr ? waiter.gang->size() : 1;
  for (const auto& option : waiter.shape->options) {
    for (const auto node : input_.cluster.kinds()[option.kind].nodes) {
      const auto among = input_.cluster.cards_of(node, option.kind);
      const bool serves = has_room_on(node, [&](const NodeRoom& room) {
        return count_of(room.with_room(option, among)) >= option.count &&
               room.host_for(*waiter.shape, option, {});
      });
      if (serves && (--needed == 0 || input_.cluster.nodes().size() == 1)) return false;
    }
  }
  return true;
}

void Pass::take_turn(const Waiter& waiter) {
  if (waiter.backlog != nullptr) {
    weigh_backlog(waiter);
    return;
  }
  const auto steps = [&] {
    return plan_.starts.size() + plan_.resumptions.size() + plan_.awaited.size();
  };
  const std::pair before(steps(), hold_ups_);
  decide(waiter);
  note_turn_after_backlogs(waiter, steps() > before.first, hold_ups_ > before.second);
}

void Pass::decide(const Waiter& waiter) {
  if (waiter.job->is_paused()) {
    decide_for_paused(*waiter.job);
    return;
  }
  if (!input_.conditions.closures.empty()) bar_as_class(bars_.class_of(*waiter.job));
  if (waiter.gang != nullptr) {
    waiter.job->is_part() ? decide_for_parts(waiter) : decide_for_gang(waiter);
  } else if (reservations_ && could_take_what_is_reserved(waiter, *reservations_)) {
    decide_beside(*reservations_, waiter);
  } else if (!find_room(waiter, waiter.right())) {
    wait(waiter);
  }
}

bool Pass::find_room(const Waiter& waiter, Right right) {
  return start_in_turn(waiter) || start_beside_own_partitions(waiter) || backfill(waiter) ||
         displace_overrunners(waiter) || reclaim(waiter, right);
}

void Pass::wait(const Waiter& waiter) {
  const auto options = admitted(waiter, never);
  options.empty() ? wait_for_limit(waiter) : wait_for_room(waiter, options);
}

bool Pass::start_in_turn(const Waiter& waiter) {
  const auto options = admitted(waiter, never);
  if (options.empty()) return false;
  std::optional<Spot> spot;
  if (const auto& cleared = waiter.job->status.cleared_node) {
    spot = packer_.place_on(input_.cluster.node_named(*cleared), *waiter.shape, options, never);
  }
  if (!spot && !input_.conditions.closures.empty()) spot = place_with_foresight(waiter, options);
  if (!spot) spot = packer_.place(*waiter.shape, options);
  if (spot) start(waiter, clear_of_paused(*spot));
  return spot.has_value();
}

/// A 3g and a 4g count as more than 1 apart, and as 1 on the same card. So do a share that has most
/// of the memory and one that has most of the time.
bool Pass::start_beside_own_partitions(const Waiter& waiter) {
  const auto& account = *waiter.owner->project;
  for (const auto& [key, counts] : account.partitions) {
    const CardPlace card{key.first, key.second};
    const auto& room = room_[card.node];
    const auto kept = room.kept_from(never);
    const auto options = options_where(waiter, [&](const Meter& meter, const Option& option) {
      return option.slice != SliceKind::whole && option.count == 1 &&
             (room_.cards_for(card.node, option, kept.cards) & only_card(card.card)) != 0 &&
             meter.admits(Accounts::capped(account, card, option.gpus()) + option.beyond_slices,
                          never);
    });
    if (options.empty()) continue;
    if (const auto host = room.host_for(*waiter.shape, *options.front(), kept.host)) {
      start(waiter, room_.spot_on(card.node, *options.front(), only_card(card.card), *host));
      return true;
    }
  }
  return false;
}

bool Pass::reclaim(const Waiter& waiter, Right right) {
  const auto stake = waiter.owner->project->stake();
  const auto needed = waiter.cost;
  if (!may_reclaim_ || right == Right::none || needed == MilliGpus{}) return false;
  auto& reclaimer =
      reclaimer_ ? *reclaimer_ : reclaimer_.emplace(room_, accounts_, input_.policy, input_.now);
  const auto options = options_where(waiter, [&](const Meter& meter, const Option& option) {
    const bool could_start = option.slice != SliceKind::share || !input_.conditions.guard_unproved;
    return could_start && stake.right_to(option.cost()) <= right &&
           (meter.scope == Scope::department || meter.admits(option.cost(), never));
  });
  const auto clearance = reclaimer.clear_for(waiter, options, right);
  if (!clearance) {
    if (right == Right::share) go_stale_at(protected_until_);
    return false;
  }
  const auto& job = *waiter.job;
  for (const auto& [tenant, its_stake] : clearance->victims) {
    plan_.evictions.push_back(
        {tenant->job->id, its_stake, job.parts().first, job.spec.project, stake, needed});
  }
  if (!clearance->victims.empty()) {
    plan_.clearings.emplace_back(job.id, room_[clearance->spot.use.node].node->name);
  }
  settle_on(waiter, clearance->spot);
  waiter.owner->project->awaited += clearance->spot.option->cost();
  await(job, clearance->spot.use);
  return true;
}

/// It claims its part of that limit and of the narrower ones. So it delays the later jobs that
/// count against them, and no others.
void Pass::wait_for_limit(const Waiter& waiter) {
  const auto& option = *std::ranges::min_element(waiter.shape->options, {}, &Option::cost);
  const Meter* full = nullptr;
  for_each_meter(*waiter.job, *waiter.owner, model_of(option), [&](const Meter& meter) {
    if (full == nullptr && !meter.admits(waiter.cost, never)) full = &meter;
  });
  if (full == nullptr) return;
  const bool keeps = !is_oversize(waiter);
  const auto due = keeps && full->promised == MilliGpus{}
                       ? due_under(*full, waiter.cost, *waiter.owner->project)
                       : std::nullopt;
  if (explained_)
    add_wait({.job = waiter.job->id, .cause = full->refusal(waiter.cost), .due = due});
  if (keeps) promise(waiter, option, full->scope, due);
}

void Pass::wait_for_room(const Waiter& waiter, Options options) {
  const auto& shape = *waiter.shape;
  Wait wait{waiter.job->id};
  if (explained_) {
    const auto window = window_on_free_room(waiter);
    wait.cause = window ? *window : shortages_.of(shape);
    const auto stake = waiter.owner->project->stake();
    const auto to_others = left_of(lent_, left_of(stake.held, stake.guarantee));
    if (to_others > MilliGpus{} && shape.least_cost > MilliGpus{}) {
      wait.lending = {stake, shape.least_cost, to_others, protected_until_};
    }
  }
  if (!is_oversize(waiter)) {
    if (jobs_reserved_for_ < most_reservations && !dead_ends_of(shape).nothing_to_keep) {
      wait.due = keep_room_for(waiter, options);
    }
    promise(waiter, **std::ranges::min_element(options, {}, &Option::cost), Scope::department,
            wait.due);
  }
  add_wait(std::move(wait));
}

std::optional<Time> Pass::keep_room_for(const Waiter& waiter, Options options) {
  ++jobs_reserved_for_;
  ++hold_ups_;
  const auto found =
      reserve(waiter, options, room_, accounts_, queue_, input_.policy.packing, input_.now);
  if (!found) {
    dead_ends_of(*waiter.shape).nothing_to_keep = options.size() == waiter.shape->options.size();
    return std::nullopt;
  }
  shortages_.forget();
  if (found->among_jobs_without_gpu) {
    room_.close_to_jobs_without_gpu(found->node);
    dead_ends_of(*waiter.shape).nothing_to_keep = true;
    return found->keep.until;
  }
  keep_on(found->node, found->keep);
  if (found->keep.until && std::ranges::count(nodes_open_to_backfill_, found->node) == 0) {
    nodes_open_to_backfill_.push_back(found->node);
  }
  return found->keep.until;
}

void Pass::keep_on(std::size_t node, const Keep& keep) {
  room_.keep(node, keep);
  if (reclaimer_) reclaimer_->keep(node, keep);
  shortages_.forget();
}

void Pass::promise(const Waiter& waiter, const Option& option, Scope widest,
                   std::optional<Time> due) {
  any_is_due_ = any_is_due_ || due;
  for_each_meter(*waiter.job, *waiter.owner, model_of(option), [&](Meter& meter) {
    if (meter.scope > widest) return;
    if (meter.promised == MilliGpus{} && due) meter.first_promise = {waiter.job->id, *due};
    meter.promised += option.cost() + waiter.cost - waiter.shape->least_cost;
    if (meter.scope == Scope::department && meter.limit != no_limit) ++hold_ups_;
  });
}

void Pass::start(const Waiter& waiter, Spot spot, std::optional<Backfill> constraints) {
  if (any_has_a_pause_) spot.use.host.memory = memory_beside_paused(*waiter.shape, spot);
  if (spot.option->slice == SliceKind::share && input_.conditions.guard_unproved) {
    waiter.owner->project->awaited += spot.option->cost();
    add_wait({waiter.job->id, GuardUnproved{}});
  } else {
    auto grant = room_.grant_of(spot);
    if (!waiter.shape->cpus && spot.option->count > 0) {
      const auto& room = room_[spot.use.node];
      grant.spare_cpus =
          left_of(std::min(room.weight_of(*spot.option), room.free.cpus), grant.cpus);
      grant.cpus += grant.spare_cpus;
    }
    plan_.starts.push_back({waiter.job->id, std::move(grant), constraints});
    spend_ticket(waiter);
  }
  if (reclaimer_) reclaimer_->take(spot.use);
  settle_on(waiter, spot);
}

void Pass::spend_ticket(const Waiter& waiter) {
  const auto exchanged = plan_.tickets.find(waiter.job->id);
  const auto own = exchanged != plan_.tickets.end() ? exchanged->second : ticket_of(*waiter.job);
  if (own == waiter.ticket || waiter.job->spec.gang) return;
  const auto brought =
      std::ranges::lower_bound(waiter.owner->waiting, waiter.ticket, {},
                               [](const auto& each) { return ticket_of(*each.first); });
  const auto holder = ticket_holders_.try_emplace(waiter.ticket, brought->first->id).first->second;
  plan_.tickets[waiter.job->id] = waiter.ticket;
  plan_.tickets[holder] = own;
  ticket_holders_[own] = holder;
}

void Pass::settle_on(const Waiter& waiter, const Spot& spot) {
  room_.take(spot.use);
  accounts_.add({.job = waiter.job,
                 .member = waiter.owner,
                 .use = spot.use,
                 .counts = spot.option->cost(),
                 .beyond_slices = spot.option->beyond_slices,
                 .model = spot.option->count > 0 ? &model_of(*spot.option) : nullptr,
                 .gone_by = expected_end(*waiter.job, input_.now)});
}

void Pass::add_wait(Wait wait) {
  if (!explained_) return;
  wait.position = further_parts_.contains(wait.job) ? places_in_queue_ : ++places_in_queue_;
  plan_.waits.push_back(std::move(wait));
}

}  // namespace tranche

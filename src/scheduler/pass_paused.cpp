// The part of a pass that gives paused jobs their cards back.

#include <algorithm>
#include <ranges>

#include "scheduler/pass.h"
#include "scheduler/placement/topology.h"
#include "scheduler/preemption/pause_memory_budget.h"

namespace tranche {
namespace {

/// Whether a paused job still holds all the CPUs and memory that it will need.
bool has_its_host(const Job& job) {
  return job.granted()->dedicated || job.pause()->footprint.keeps_host;
}

/// The least that a paused job needs beyond what it has.
Use use_to_resume(const Job& job, Use use, const Room& room) {
  const auto& grant = *job.granted();
  const auto memory = least_memory_to_resume(job, job.pause()->footprint.on_host, room[use.node]);
  use.host =
      has_its_host(job) ? Host{} : Host{grant.held_cpus(), left_of(memory, job.pause()->size)};
  return use;
}

/// A restore that finds too little memory breaks the process for good, so outside use counts too.
/// A card that only waits for its jobs to end takes them back.
std::optional<WaitCause> trouble_with(const Job& job, const Use& use, const SchedulerInput& now) {
  const auto& slices = job.granted()->slices;
  if (const auto* closure = closure_on(use.node, use.cards, job, now))
    return in_the_way(*closure, job, now);
  if (const auto& drained = now.conditions.drained_nodes; drained.contains(use.node))
    return NodeDrained{drained.at(use.node)};
  CardsUnusable unusable;
  for_each_card(use.cards, [&](std::size_t card) {
    const auto& seen = now.conditions.cards[now.cluster.number_of({use.node, card})];
    if (seen.takes_work() && seen.outside == Bytes{} && seen.outside_slots == 0) return;
    auto condition = seen;
    const auto usable = now.cluster.nodes()[use.node].cards[card].usable_memory;
    const auto bearable = slices.front().kind == SliceKind::whole ? now.conditions.outside_tolerance
                                                                  : usable - use.of_each_card;
    const bool is_taken =
        use.slots != 0 ? (condition.outside_slots & use.slots) != 0 : condition.outside > bearable;
    if (condition.awaits_tenants) condition.fault.reset();
    if (!condition.takes_work() || is_taken) unusable.cards.emplace_back(card, condition);
  });
  if (unusable.cards.empty()) return std::nullopt;
  return unusable;
}

std::optional<WaitCause> trouble_with_cards(const Job& job, const Use& use,
                                            const SchedulerInput& now) {
  if (count_of(use.cards) < std::ssize(job.granted()->slices))
    return Impossible{{Code::unavailable, "a card that it was on has left the server."}};
  return trouble_with(job, use, now);
}

/// Those of the node's cards that are of its kind, and have room for one of its slices.
CardSet cards_with_room(const Use& use, const NodeRoom& room, const NodeIndex& cluster) {
  const auto kind = cluster.kind_of({use.node, first_of(use.cards)});
  CardSet found = 0;
  for_each_card(cluster.cards_of(use.node, kind) & room.open, [&](std::size_t card) {
    auto slice = use;
    slice.cards = only_card(card);
    if (room.without_room(slice) == 0) found |= slice.cards;
  });
  return found;
}

bool can_move(const Job& job, const Conditions& conditions) {
  const auto& slices = job.granted()->slices;
  return job.pause()->footprint.may_move && !job.is_instance_run() && !slices.empty() &&
         !slices.front().partition && conditions.movable_models.contains(slices.front().model);
}

/// The card of each slice. One that stays among its cards keeps its place.
std::vector<std::string> cards_after_move(const Grant& grant, const Node& node, CardSet cards) {
  auto fresh = cards;
  for (const auto& slice : grant.slices) {
    if (const auto index = node.index_of(slice.card)) fresh &= ~only_card(*index);
  }
  std::vector<std::string> after;
  for (const auto& slice : grant.slices) {
    const auto index = node.index_of(slice.card);
    const bool stays = index && (cards & only_card(*index)) != 0;
    after.push_back(stays ? slice.card : node.cards[first_of(fresh)].uuid);
    if (!stays) fresh &= fresh - 1;
  }
  return after;
}

/// Of the jobs that are in its place, the last to go. Null if there is none.
const Tenant* holder_of(const Use& use, const NodeRoom& room, const Accounts& accounts) {
  const auto full = room.without_room(use);
  for (const auto* tenant : accounts.tenants_on(use.node) | std::views::reverse) {
    const auto& other = tenant->use;
    if (!other.is_paused && (other.cards & full) != 0 &&
        (use.slots == 0 || (other.slots & use.slots) != 0))
      return tenant;
  }
  return nullptr;
}

bool has_no_end(const Tenant& tenant) {
  return tenant.gone_by == never && !tenant.leaving;
}

WaitCause shortage_for(const Job& job, const Use& use, const NodeRoom& room,
                       const Accounts& accounts, const SchedulerInput& input) {
  const auto full = room.without_room(use);
  if (full == 0 && use.host.cpus > room.free.cpus)
    return CpusBusy{use.host.cpus, std::max(room.free.cpus, MilliCpus{})};
  if (full == 0) return MemoryBusy{use.host.memory, std::max(room.free.memory, Bytes{})};
  OwnCardsBusy busy{.can_move = can_move(job, input.conditions)};
  for_each_card(full, [&](std::size_t card) { busy.cards.push_back(card); });
  const auto* holder = holder_of(use, room, accounts);
  if (holder == nullptr) return busy;
  busy.holder = holder->job->known_as();
  busy.is_stranded = has_no_end(*holder) && !busy.can_move && !job.is_instance_run() &&
                     (!holder->job->policy().preemptible ||
                      count_of(cards_with_room(use, room, input.cluster)) >= count_of(use.cards));
  return busy;
}

Displaces displaced_by(Right right) {
  if (right == Right::quota) return Displaces::straddlers;
  return right == Right::share ? Displaces::over_their_share : Displaces::nobody;
}

}  // namespace

void Pass::note_paused(const Job& job, const Use& granted, MemberAccount& owner) {
  if (job.status.stop) return;
  const auto& use = uses_to_resume_.emplace_back(job.id, use_to_resume(job, granted, room_)).second;
  if (paused_on_.empty()) paused_on_.resize(input_.cluster.nodes().size());
  paused_on_[use.node] |= use.cards;
  if (!job.pause()->wants_back) return;
  if (input_.state.has_removed_owner_of(job)) {
    wait_paused(job, OwnerRemoved{});
  } else if (const auto funded = input_.conditions.check_funded(job); !funded) {
    wait_paused(job, Unfunded{funded.error(), input_.conditions.halted.contains(job.spec.project)});
  } else if ((job.pause()->cause == Pause::Cause::idle && !job.is_instance_run()) ||
             overrun_by(job, input_.state)) {
    idle_returning_.push_back(&job);
  } else {
    returning_.emplace_back(&job, &owner);
  }
}

const Use& Pass::own_return(const Job& job) const {
  return std::ranges::lower_bound(uses_to_resume_, job.id, {}, &std::pair<JobId, Use>::first)
      ->second;
}

void Pass::wake_instances() {
  for (const auto& [job, owner] : returning_) {
    if (!job->is_instance_run()) continue;
    const auto use = own_return(*job);
    if (auto trouble = trouble_with_cards(*job, use, input_)) {
      wait_paused(*job, std::move(*trouble));
    } else if (!bring_back(*job, use,
                           use.cards == 0 ? Displaces::nobody : Displaces::any_preemptible)) {
      wait_paused(*job, shortage_for(*job, use, room_[use.node], accounts_, input_));
      keep_on(use.node, {job->id, 0, use.host});
    }
  }
  std::erase_if(returning_, [](const auto& each) { return each.first->is_instance_run(); });
}

void Pass::put_paused_first(Account& account, std::vector<Waiter>& line) {
  std::vector<Waiter> paused;
  for (const auto& [job, owner] : returning_) {
    if (owner->project != &account) continue;
    const auto cost = job->granted()->counts();
    const bool was_preempted = job->pause()->cause == Pause::Cause::preempted;
    static const Shape plain;
    static const Shape borrowing{.borrows_host = true};
    paused.push_back({job, cost == MilliGpus{} && was_preempted ? &borrowing : &plain, owner,
                      ticket_of(*job), cost});
    account.wanted += cost;
  }
  line.insert(line.begin(), paused.begin(), paused.end());
}

/// Of the cards that could serve, those with room come first, and then those whose tenants may be
/// displaced and hold least. Among equals it keeps its own, and spares other paused jobs'.
Use Pass::best_return(const Job& job, Displaces displaces) const {
  const auto own = own_return(job);
  const auto& room = room_[own.node];
  if (!can_move(job, input_.conditions) || own.cards == 0 ||
      (room.without_room(own) == 0 && !trouble_with_cards(job, own, input_)))
    return own;
  const auto kind = input_.cluster.kind_of({own.node, first_of(own.cards)});
  const auto others = input_.cluster.cards_of(own.node, kind) &
                      (own.cards | (room.open & ~room.kept_from(never).cards));
  std::vector<std::tuple<MilliGpus, bool, bool, Bytes, std::size_t>> ranked;
  for_each_card(others, [&](std::size_t card) {
    auto slice = own;
    std::tie(slice.cards, slice.host) = std::pair(only_card(card), Host{});
    if (trouble_with(job, slice, input_)) return;
    MilliGpus disturbed;
    if (room.without_room(slice) != 0) {
      const auto victims =
          in_the_way_of(slice, room_, accounts_, displaces, spared_by(job, displaces));
      if (!victims) return;
      disturbed = MilliGpus{1};
      for (const auto* victim : *victims) disturbed += victim->counts;
    }
    ranked.emplace_back(disturbed, (own.cards & slice.cards) == 0,
                        (paused_on_.at(own.node) & slice.cards) != 0, room.cards[card].free, card);
  });
  const auto count = job.granted()->slices.size();
  if (ranked.size() < count) return own;
  std::ranges::sort(ranked);
  auto moved = own;
  moved.cards = 0;
  CardSet free = 0;
  for (std::size_t place = 0; place < ranked.size(); ++place) {
    const auto card = only_card(get<std::size_t>(ranked[place]));
    if (place < count) moved.cards |= card;
    if (get<0>(ranked[place]) == MilliGpus{}) free |= card;
  }
  if (count > 1 && std::cmp_greater(count_of(free), count))
    moved.cards = best_linked(input_.cluster, own.node, free, static_cast<int>(count)).cards;
  return moved;
}

Spared Pass::spared_by(const Job& job, Displaces displaces) const {
  if (displaces != Displaces::over_their_share) return {&job};
  // It has no choice of victim, and no fair share is worth another's work.
  return {&job, input_.now - input_.policy.min_run_time, true};
}

/// While it waits it claims its part of each limit, or its project's later jobs could fill that. It
/// does not behind work with no end, or its project could go without its quota for good.
void Pass::decide_for_paused(const Job& job) {
  const auto& grant = *job.granted();
  auto& owner = accounts_.owner_of(job);
  auto& account = *owner.project;
  const auto displaces =
      displaced_by(grant.slices.empty() ? Right::none : account.stake().right_to(grant.counts()));
  const auto use = best_return(job, displaces);
  if (auto trouble = trouble_with_cards(job, use, input_)) {
    wait_paused(job, std::move(*trouble));
    return;
  }
  if (waits_among_jobs_without_gpu(job)) return;
  const auto cost = count_of(use.cards) == 1
                        ? Accounts::capped(account, {use.node, first_of(use.cards)}, grant.gpus()) +
                              grant.beyond_slices
                        : grant.counts();
  static const std::string no_model;
  const auto& model = grant.slices.empty() ? no_model : grant.slices.front().model;
  const Meter* full = nullptr;
  for_each_meter(job, owner, model, [&](const Meter& meter) {
    // What is promised to queued jobs does not count, since this one goes first.
    if (full == nullptr && cost > MilliGpus{} && meter.held + cost > meter.limit) full = &meter;
  });
  if (full == nullptr && bring_back(job, use, displaces)) return;

  const auto* holder = holder_of(use, room_[use.node], accounts_);
  if (full != nullptr || holder == nullptr || !has_no_end(*holder))
    for_each_meter(job, owner, model, [&](Meter& meter) { meter.promised += cost; });
  WaitCause cause;
  if (explained_)
    cause = full != nullptr ? full->refusal(cost)
                            : shortage_for(job, use, room_[use.node], accounts_, input_);
  wait_paused(job, std::move(cause));
  const bool has_a_claim =
      use.cards == 0 ? job.pause()->cause != Pause::Cause::preempted : cost <= account.share;
  if (full != nullptr || !has_a_claim) return;
  keep_on(use.node,
          {job.id, use.cards, room_[use.node].without_room(use) == 0 ? use.host : Host{}});
}

void Pass::decide_for_idle(const Job& job) {
  const auto use = best_return(job, Displaces::nobody);
  if (auto trouble = trouble_with_cards(job, use, input_)) {
    wait_paused(job, std::move(*trouble));
    return;
  }
  const auto& grant = *job.granted();
  bool is_wanted = (room_[use.node].kept_from(never).cards & use.cards) != 0;
  for_each_meter(job, accounts_.owner_of(job), grant.slices.front().model, [&](const Meter& meter) {
    is_wanted = is_wanted || !meter.admits(grant.counts(), never);
  });
  if (is_wanted || !bring_back(job, use, Displaces::nobody))
    wait_paused(job, BehindAll{overrun_by(job, input_.state)});
}

bool Pass::waits_among_jobs_without_gpu(const Job& job) {
  if (!job.granted()->slices.empty()) return false;
  const auto whole = room_.use_of(*job.granted());
  const auto& room = room_[whole.node];
  if (!room.is_crowded_without_gpu(whole.host)) return false;
  const auto free = room.most_without_gpu - room.held_without_gpu;
  if (whole.host.cpus > free.cpus) {
    wait_paused(job, CpusBusy{whole.host.cpus, std::max(free.cpus, MilliCpus{}), true});
  } else {
    wait_paused(job, MemoryBusy{whole.host.memory, std::max(free.memory, Bytes{}), true});
  }
  room_.close_to_jobs_without_gpu(whole.node);
  shortages_.forget();
  return true;
}

Use Pass::resume(const Job& job, Use use) {
  const auto& grant = *job.granted();
  plan_.resumptions.push_back(job.id);
  const auto size = job.pause()->size;
  const auto in_full = has_its_host(job) ? Bytes{} : left_of(grant.memory, size);
  use.host.memory = std::min(in_full, std::max(room_[use.node].free.memory, Bytes{}));
  if (use.host.memory < in_full) plan_.lowered_memory[job.id] = size + use.host.memory;
  if (use.cards != own_return(job).cards)
    plan_.moves[job.id] = cards_after_move(grant, *room_[use.node].node, use.cards);
  return use;
}

/// It does not heed what is kept for others, who may be waiting for the memory that it holds.
bool Pass::bring_back(const Job& job, Use use, Displaces displaces) {
  const auto& grant = *job.granted();
  const bool is_free = has_room_for(room_[use.node], use);
  if (is_free) {
    use = resume(job, use);
  } else {
    if (displaces == Displaces::nobody && !job.is_instance_run()) return false;
    if (displaces == Displaces::over_their_share) go_stale_at(protected_until_);
    const auto victims = in_the_way_of(use, room_, accounts_, displaces, spared_by(job, displaces));
    if (!victims) return false;
    evict(*victims, job, grant.counts());
    if (!job.status.cleared_node) plan_.clearings.emplace_back(job.id, grant.node);
    await(job, use);
  }
  // From here on it is spared, as a job is that has only just been placed.
  for (auto* tenant : accounts_.tenants_on(use.node)) {
    if (tenant->job == &job) tenant->preemptible_since = never;
  }
  auto& owner = accounts_.owner_of(job);
  const bool counts = !job.is_instance_run() && !grant.slices.empty();
  room_.take(use);
  accounts_.add({.job = &job,
                 .member = &owner,
                 .use = use,
                 .counts = counts ? grant.counts() : MilliGpus{},
                 .beyond_slices = counts ? grant.beyond_slices : MilliGpus{},
                 .model = counts ? &grant.slices.front().model : nullptr});
  if (counts && !is_free) owner.project->awaited += grant.counts();
  reclaimer_.reset();
  return true;
}

void Pass::wait_paused(const Job& job, WaitCause cause) {
  if (job.status.cleared_node) plan_.lapsed_clearings.push_back(job.id);
  add_wait({job.id, std::move(cause)});
}

/// Moves a spot off the cards that paused jobs must go back to, if its node has others that will
/// do.
Spot Pass::clear_of_paused(const Spot& spot) const {
  const auto& [option, use, start] = spot;
  if (paused_on_.empty() || (paused_on_[use.node] & use.cards) == 0) return spot;
  const auto& room = room_[use.node];
  // A share may leave them room enough, and then it is better there than on an empty card.
  auto beside = room;
  for (const auto* tenant : accounts_.tenants_on(use.node)) {
    if (tenant->use.is_paused && !tenant->leaving && !tenant->job->status.stop)
      beside.take(own_return(*tenant->job));
  }
  if (beside.without_room(use) == 0) return spot;
  const auto others =
      beside.with_room(*option, room_.cards_for(use.node, *option, room.kept_from(never).cards));
  if (count_of(others) < option->count) return spot;
  const auto in_use = others & ~beside.empty;
  const auto cards = best_linked(
      input_.cluster, use.node, count_of(in_use) >= option->count ? in_use : others, option->count);
  return room_.spot_on(use.node, *option, cards.cards, use.host);
}

/// Where paused jobs have more than the headroom, a default is only the slice's part of what is
/// left for the cards that are free. Or the last to start would end a paused job for its memory.
Bytes Pass::memory_beside_paused(const Shape& shape, const Spot& spot) const {
  const auto& use = spot.use;
  auto soon = room_[use.node];
  bool has_paused = false;
  for (const auto* tenant : accounts_.tenants_on(use.node)) {
    has_paused = has_paused || tenant->job->pause() != nullptr;
    if (tenant->leaving) soon.release(tenant->use);
  }
  if (!has_paused || use.cards == 0) return use.host.memory;
  const auto takes = in_mib(use.of_each_card) * count_of(use.cards);
  std::int64_t free = 0;
  for (const auto& card : soon.cards) free += in_mib(std::max(card.free, Bytes{}));
  const auto part =
      mib(in_mib(soon.free.memory) * takes / std::max<std::int64_t>({free, takes, 1}));
  return std::min(use.host.memory, std::max(part, soon.least_host(shape, *spot.option).memory));
}

void Pass::await(const Job& job, const Use& use) {
  auto& awaited = plan_.awaited.emplace_back(use.node, use.host);
  for (const auto* tenant : accounts_.tenants_on(use.node)) {
    if (tenant->use.clashes_with(use)) awaited.recuts.push_back(tenant->job->id);
  }
  add_wait({job.id, Clearing{}});
}

}  // namespace tranche

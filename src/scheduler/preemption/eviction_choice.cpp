#include "scheduler/preemption/eviction_choice.h"

#include <algorithm>
#include <map>

namespace tranche {
namespace {

/// What those of `leaving` count that are of the tenant's project.
MilliGpus leaving_with(const Tenant& tenant, std::span<Tenant* const> leaving) {
  MilliGpus counts;
  for (const auto* other : leaving) {
    if (other->member->project == tenant.member->project) counts += other->counts;
  }
  return counts;
}

bool is_over_its_share(const Tenant& tenant, MilliGpus leaving) {
  const auto& account = *tenant.member->project;
  return tenant.model != nullptr && account.meter.staying() - leaving > account.share;
}

Link slowest_link(const Node& node, CardSet cards) {
  auto slowest = Link::self;
  for_each_card(cards, [&](std::size_t one) {
    const auto& links = node.cards[one].links;
    for_each_card(links.empty() ? 0 : cards,
                  [&](std::size_t other) { slowest = std::max(slowest, links[other]); });
  });
  return slowest;
}

/// Whether one would keep the other off its cards, even with nothing else on them.
bool could_not_share(const NodeRoom& room, const Use& one, const Use& other) {
  const auto both = one.cards & other.cards;
  if (both == 0) return false;
  if (one.slots != 0) return (one.slots & other.slots) != 0;
  return one.of_each_card + other.of_each_card > room.node->cards[first_of(both)].usable_memory;
}

/// The less, the better.
auto rank_of(const Way& way, const Room& room, const Accounts& accounts, Time now) {
  const auto& use = way.spot.use;
  const auto& node = room[use.node];
  MilliGpus within_guarantees;
  MilliGpus disturbed;
  // Work with no end may keep them off those cards for good, and then all that they did is lost.
  GpuTime work_at_stake;
  const auto disturb = [&](const Job& job) {
    if (!job.status.attempt) return;
    disturbed += job.status.attempt->grant.gpus();
    work_at_stake += gpu_time(job.status.attempt->grant.gpus(), job.status.attempt->run_time(now));
  };
  for (const auto* victim : way.victims) {
    disturb(*victim->job);
    if (!is_borrower(*victim)) within_guarantees += victim->counts;
  }
  for (const auto* tenant : accounts.tenants_on(use.node)) {
    if (tenant->job->pause() == nullptr || tenant->job->status.stop ||
        std::ranges::count(way.victims, tenant) > 0)
      continue;
    if (could_not_share(node, room.use_of(*tenant->job->granted()), use)) disturb(*tenant->job);
  }
  Bytes left;
  for_each_card(use.cards,
                [&](std::size_t card) { left += node.cards[card].free - use.of_each_card; });
  const auto& geometry = room.cluster().kinds()[way.spot.option->kind].mig;
  const int layouts =
      use.slots != 0 ? geometry->layouts_open(node.cards[first_of(use.cards)].slots | use.slots)
                     : 0;
  return std::tuple(within_guarantees, disturbed, !has_room_for(node, use),
                    slowest_link(*node.node, use.cards), work_at_stake, way.spot.option->cost(),
                    left, -layouts);
}

bool is_spared(const Tenant& tenant, const Spared& spared) {
  return tenant.preemptible_since == never || tenant.job == spared.job ||
         tenant.preemptible_since > spared.started_after ||
         (spared.that_would_lose_work && tenant.would_lose_work);
}

bool has_cards_of(const Tenant& tenant, const Use& use, const NodeRoom& room) {
  return (tenant.use.cards & room.without_room(use)) != 0 &&
         (tenant.use.is_paused ? tenant.use.clashes_with(use)
                               : use.slots == 0 || (tenant.use.slots & use.slots) != 0);
}

/// `has_borrowed` says who may be told to leave, given what of their project's is leaving already.
std::optional<std::vector<Tenant*>> victims_for(const Use& use, const Room& room,
                                                const Accounts& accounts, Displaces displaces,
                                                const Spared& spared,
                                                bool (*has_borrowed)(const Tenant&, MilliGpus)) {
  auto soon = room[use.node];
  std::vector<Tenant*> candidates;
  for (auto* tenant : accounts.tenants_on(use.node)) {
    if (tenant->leaving) {
      soon.release(tenant->use);
    } else if (displaces != Displaces::nobody && !is_spared(*tenant, spared)) {
      candidates.push_back(tenant);
    }
  }
  // Borrowers first, and of those an idle one, and then the one that has least work to lose.
  std::ranges::stable_sort(candidates, std::greater(), [](const Tenant* tenant) {
    return std::tuple(is_borrower(*tenant), tenant->is_idle, tenant->preemptible_since);
  });
  std::vector<Tenant*> victims;
  const auto evict_where = [&](auto is_in_the_way) {
    for (auto*& tenant : candidates) {
      if (tenant == nullptr || !is_in_the_way(*tenant)) continue;
      if (displaces == Displaces::over_their_share &&
          !is_over_its_share(*tenant, leaving_with(*tenant, victims)))
        continue;
      soon.release(spared.that_would_lose_work ? tenant->use_if_paused() : tenant->use);
      victims.push_back(std::exchange(tenant, nullptr));
    }
  };
  evict_where([&](const Tenant& tenant) {
    return has_cards_of(tenant, use, soon) && (displaces == Displaces::any_preemptible ||
                                               has_borrowed(tenant, leaving_with(tenant, victims)));
  });
  evict_where([&](const Tenant& tenant) {
    const bool would_help = soon.free.memory < use.host.memory ||
                            (soon.free.cpus < use.host.cpus && !tenant.use.is_paused);
    return would_help && has_borrowed(tenant, leaving_with(tenant, victims));
  });
  if (!has_room_for(soon, use)) return std::nullopt;
  return victims;
}

}  // namespace

bool has_room_for(const NodeRoom& room, const Use& use) {
  return room.without_room(use) == 0 && room.free.covers(use.host);
}

std::optional<std::vector<Tenant*>> in_the_way_of(const Use& use, const Room& room,
                                                  const Accounts& accounts, Displaces displaces,
                                                  const Spared& spared) {
  auto victims = victims_for(use, room, accounts, displaces, spared, is_borrower);
  if (victims || displaces < Displaces::straddlers) return victims;
  return victims_for(use, room, accounts, displaces, spared, is_over_its_guarantee);
}

std::optional<Way> best_way(std::span<const Spot> spots, const Room& room, const Accounts& accounts,
                            Displaces displaces, const GpuReservations* holds, Time now) {
  std::multimap<decltype(rank_of({}, room, accounts, now)), Way> ways;
  for (const auto& spot : spots) {
    auto victims = in_the_way_of(spot.use, room, accounts, displaces);
    if (!victims) continue;
    const Way way{spot, std::move(*victims)};
    ways.emplace(rank_of(way, room, accounts, now), way);
  }
  for (auto& [rank, way] : ways) {
    const auto& model = room.cluster().kinds()[way.spot.option->kind].model;
    if (holds == nullptr || holds->fit(model, &way.spot.use)) return std::move(way);
  }
  return std::nullopt;
}

}  // namespace tranche

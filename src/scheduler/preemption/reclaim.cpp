#include "scheduler/preemption/reclaim.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "scheduler/placement/topology.h"

namespace tranche {
namespace {

// Among sets of as many GPUs, spare a project within its fair share, and then the job that has run
// longest. Each is a part of the GPUs held.
constexpr double within_share = 1e-4;
constexpr double long_run = 1e-6;
/// What the GPUs of an idle job count as, so that it goes before any that works.
constexpr double idle_part = 0.01;

/// A node has few tenants, and the search nearly always ends long before this.
constexpr int most_search_steps = 2000;

/// A member's jobs of one size change places by priority, so the lowest goes first and nobody
/// else's job is put at more risk.
void deal_seniority(std::vector<Tenant*> tenants) {
  std::erase_if(tenants, [](const Tenant* each) {
    return each->leaving || each->preemptible_since == never;
  });
  const auto priority = [](const Tenant* each) { return each->job->policy().priority; };
  if (std::ranges::adjacent_find(tenants, std::not_equal_to(), priority) == tenants.end()) return;
  std::map<std::pair<const MemberAccount*, MilliGpus>, std::vector<Tenant*>> groups;
  std::ranges::stable_sort(tenants, {}, &Tenant::preemptible_since);
  for (auto* tenant : tenants) groups[{tenant->member, tenant->counts}].push_back(tenant);
  for (const auto& [key, by_age] : groups) {
    auto by_priority = by_age;
    std::ranges::stable_sort(by_priority, std::greater(), priority);
    // Those that started together differ by a moment, so that the order counts among them too.
    for (std::size_t place = 0; place < by_age.size(); ++place) {
      by_priority[place]->seniority =
          by_age[place]->preemptible_since - Duration(by_age.size() - place);
    }
  }
}

}  // namespace

/// The cheapest set of one node's tenants that makes room for one option. Tenants are tried out by
/// counting them as leaving, so that each project's floor holds for the set as a whole.
class Reclaimer::NodeSearch {
 public:
  NodeSearch(Reclaimer& reclaimer, std::size_t node, const Shape& shape, const Option& option,
             Reach reach)
      : reclaimer_(&reclaimer),
        room_(&(reclaimer.trial_ = reclaimer.soon_[node])),
        shape_(&shape),
        option_(&option),
        reach_(reach),
        kept_(room_->kept_from(never)),
        among_(reclaimer.soon_.cluster().cards_of(node, option.kind) & room_->open & ~kept_.cards),
        prospects_(&reclaimer.assess(node, reach)) {}

  std::optional<Selection> run() {
    if (option_->slice == SliceKind::whole) among_ &= prospects_->least.could_be_emptied();
    if (count_of(among_) < option_->count) return std::nullopt;
    if (option_->count == 1 && count_of(room_->with_room(*option_, among_)) == 0) {
      // Card by card, which keeps each search tiny.
      for_each_card(among_, [&](std::size_t card) {
        const double least = prospects_->least.to_fit(*option_, only_card(card));
        if (least < (best_ ? best_->harm : cannot_serve)) begin(only_card(card));
      });
    } else {
      begin(among_);
    }
    return std::move(best_);
  }

 private:
  void begin(CardSet cards) {
    cards_ = cards;
    least_possible_ = 0;
    const auto nearest = room_->nearest_to_room(*option_, cards);
    for_each_card(nearest & ~room_->with_room(*option_, nearest), [&](std::size_t card) {
      least_possible_ += static_cast<double>(room_->shortfall(card, *option_).count) * 1000 /
                         static_cast<double>(room_->node->cards[card].usable_memory.count);
    });
    steps_left_ = most_search_steps;
    descend(0, 0);
  }

  /// Candidates are in the order of preference, so the first set of a size is the best of it.
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than the node has tenants.
  void descend(std::size_t from, double harm) {
    const auto with_room = room_->with_room(*option_, cards_);
    const bool has_cards = count_of(with_room) >= option_->count;
    if (has_cards && room_->host_for(*shape_, *option_, kept_.host)) {
      best_ = {chosen_, harm};
      if (harm < least_possible_ + 1) steps_left_ = 0;
      return;
    }
    const auto& candidates = prospects_->evictable;
    for (auto next = from; next < candidates.size() && steps_left_ > 0; ++next) {
      const auto [more, tenant] = candidates[next];
      if (best_ && harm + more >= best_->harm) return;
      // While cards are short, only their tenants help. After that, anyone's CPUs and memory do.
      if (tenant->leaving || (!has_cards && (tenant->use.cards & cards_ & ~with_room) == 0) ||
          !reclaimer_->may_evict(*tenant, reach_)) {
        continue;
      }
      --steps_left_;
      chosen_.push_back(tenant);
      const auto use = reach_.loses_no_work ? tenant->use_if_paused() : tenant->use;
      room_->release(use);
      Accounts::set_leaving(*tenant, true);
      const bool got_cards =
          !has_cards && count_of(room_->with_room(*option_, cards_)) >= option_->count;
      descend(got_cards ? 0 : next + 1, harm + more);
      Accounts::set_leaving(*tenant, false);
      room_->take(use);
      room_->free = room_->free + use.stays;
      chosen_.pop_back();
    }
  }

  Reclaimer* reclaimer_;
  NodeRoom* room_;
  const Shape* shape_;
  const Option* option_;
  Reach reach_;
  Keep kept_;
  CardSet among_;
  const Prospects* prospects_;

  CardSet cards_ = 0;
  double least_possible_ = 0;
  int steps_left_ = 0;
  std::vector<Tenant*> chosen_;
  std::optional<Selection> best_;
};

Reclaimer::Reclaimer(const Room& room, const Accounts& accounts, const Policy& policy, Time now)
    : soon_(room), accounts_(&accounts), policy_(&policy), now_(now) {
  for (const auto& account : accounts.projects()) deal_seniority(account.tenants);
  for (std::size_t node = 0; node < room.cluster().nodes().size(); ++node) {
    for (const auto* tenant : accounts.tenants_on(node)) {
      if (tenant->leaving) soon_.release(tenant->use);
    }
  }
}

bool Reclaimer::may_evict(const Tenant& tenant, Reach reach) const {
  if (tenant.leaving || tenant.preemptible_since == never) return false;
  if (reach.loses_no_work && tenant.would_lose_work) return false;
  if (reach.whom == Reach::straddlers) return is_over_its_guarantee(tenant);
  if (!is_borrower(tenant)) return false;
  if (reach.whom == Reach::over_their_share && !reach.loses_no_work && tenant.is_dear_to_end)
    return false;
  const auto& account = *tenant.member->project;
  return reach.whom == Reach::borrowers ||
         (tenant.model != nullptr && account.meter.staying() > account.share &&
          now_ - tenant.preemptible_since >= policy_->min_run_time);
}

double Reclaimer::harm_of(const Tenant& tenant) const {
  // It would lose its work, and a running job of its size might only be paused.
  if (tenant.use.is_paused) return static_cast<double>(tenant.job->granted()->counts().count) + 1;
  // So that it is not evicted where no eviction is needed.
  if (tenant.borrows_host) return 1;
  if (tenant.is_idle) return static_cast<double>(tenant.counts.count) * idle_part;
  if (tenant.lingering) return static_cast<double>(tenant.counts.count) * (1 - long_run);
  const auto& account = *tenant.member->project;
  const std::chrono::duration<double, std::chrono::hours::period> run(
      std::max(now_ - tenant.seniority, Duration{}));
  return static_cast<double>(tenant.at_stake().count) *
         (1 + (account.meter.staying() - tenant.counts < account.share ? within_share : 0) +
          long_run * run.count() / (run.count() + 1));
}

const Reclaimer::Prospects& Reclaimer::assess(std::size_t node, Reach reach) {
  auto& prospects = prospects_.at(reach.number())[node];
  auto& evictable = prospects.evictable;
  evictable.clear();
  for (auto* tenant : accounts_->tenants_on(node)) {
    if (!may_evict(*tenant, reach)) continue;
    const double harm = harm_of(*tenant);
    evictable.insert(std::ranges::lower_bound(evictable, harm, {}, &Evictable::harm),
                     {harm, tenant});
  }
  prospects.least.assess(soon_[node], evictable);
  prospects.change = soon_.last_change_of(node);
  return prospects;
}

/// Evictions on other nodes can only raise it, so it holds until this node changes.
double Reclaimer::least_harm(std::size_t node, const Shape& shape, const Option& option,
                             Reach reach) {
  const auto& known = prospects_.at(reach.number())[node];
  const auto& least =
      (known.change == soon_.last_change_of(node) ? known : assess(node, reach)).least;
  const auto& room = soon_[node];
  const auto kept = room.kept_from(never);
  const auto for_cards =
      least.to_fit(option, soon_.cluster().cards_of(node, option.kind) & room.open & ~kept.cards);
  if (for_cards > 0 || room.host_for(shape, option, kept.host)) return for_cards;
  return least.of_any();
}

std::optional<Reclaimer::Selection> Reclaimer::search(std::size_t node, const Shape& shape,
                                                      const Option& option, Reach reach) {
  return NodeSearch(*this, node, shape, option, reach).run();
}

std::optional<std::pair<std::size_t, Reclaimer::Selection>> Reclaimer::search(const Waiter& waiter,
                                                                              const Option& option,
                                                                              Reach reach) {
  const auto& shape = *waiter.shape;
  if (const auto& name = waiter.job->status.cleared_node) {
    const auto node = soon_.cluster().node_named(*name);
    auto found = search(node, shape, option, reach);
    if (found && found->tenants.empty()) return std::pair(node, std::move(*found));
  }
  auto& ranking = rankings_.at(reach.number()).of(option);
  const auto score = [&](std::size_t node) { return least_harm(node, shape, option, reach); };
  while (const auto top = ranking.best(soon_, option.kind, score)) {
    const std::size_t node = top->node;
    // Between nodes, the bounds' word on who has run longest is good enough.
    const double good_enough = top->score * (1 + long_run);
    if (const double least = score(node); least > good_enough) {
      ranking.rescore_best(least);
      continue;
    }
    auto found = search(node, shape, option, reach);
    if (found && found->harm <= good_enough) return std::pair(node, std::move(*found));
    ranking.rescore_best(found ? found->harm : cannot_serve);
  }
  return std::nullopt;
}

/// The least that is enough alone, or else the largest. Null if none may be evicted.
Tenant* Reclaimer::next_to_give_way(const DepartmentAccount& department, MilliGpus excess,
                                    Reach reach) const {
  std::pair<std::pair<bool, double>, Tenant*> best{{}, nullptr};
  for (const auto* project : department.projects) {
    if (project->meter.staying() <= project->entitlement.guarantee) continue;
    for (auto* tenant : project->tenants) {
      if (!may_evict(*tenant, reach)) continue;
      const bool too_small = tenant->counts < excess;
      const auto size = static_cast<double>(tenant->counts.count);
      const std::pair rank(too_small, harm_of(*tenant) - (too_small ? 2 * size : 0));
      if (best.second == nullptr || rank < best.first) best = {rank, tenant};
    }
  }
  return best.second;
}

/// Where it is the department's limit that is short, its other projects give way, on any node.
std::optional<std::vector<Tenant*>> Reclaimer::to_fit_department(const Waiter& waiter,
                                                                 MilliGpus cost, Reach reach) {
  std::vector<Tenant*> chosen;
  const auto* department = waiter.owner->project->department;
  if (department == nullptr) return chosen;
  const auto& meter = department->meter;
  const auto excess = [&] { return meter.staying() + meter.promised + cost - meter.limit; };
  while (excess() > MilliGpus{}) {
    auto* next = next_to_give_way(*department, excess(), reach);
    if (next == nullptr) break;
    Accounts::set_leaving(*chosen.emplace_back(next), true);
  }
  const bool fits = excess() <= MilliGpus{};
  for (auto* tenant : chosen) Accounts::set_leaving(*tenant, false);
  if (!fits) return std::nullopt;
  return chosen;
}

void Reclaimer::evict(Tenant& tenant, std::vector<Victim>& victims) {
  if (tenant.leaving) return;
  const auto& account = *tenant.member->project;
  const auto stake = account.stake();
  const auto take_out = [&](Tenant& each) {
    victims.push_back({&each, stake});
    Accounts::set_leaving(each, true);
    soon_.release(each.use);
  };
  take_out(tenant);
  if (!tenant.job->spec.gang) return;
  const auto gang = gang_of(*tenant.job);
  for (auto* other : account.tenants) {
    if (!other->leaving && other->preemptible_since != never && gang_of(*other->job) == gang)
      take_out(*other);
  }
}

std::optional<Reclaimer::Clearance> Reclaimer::clear_for(const Waiter& waiter, Options options,
                                                         Right right) {
  if (options.empty()) return std::nullopt;
  const auto first = right == Right::share ? Reach::over_their_share : Reach::borrowers;
  for (const bool loses_no_work : {true, false}) {
    if (auto clearance = clear_within(waiter, options, {first, loses_no_work})) return clearance;
    if (right == Right::share) continue;
    if (auto clearance = clear_within(waiter, options, {Reach::straddlers, loses_no_work}))
      return clearance;
  }
  return std::nullopt;
}

std::optional<Reclaimer::Clearance> Reclaimer::clear_within(const Waiter& waiter, Options options,
                                                            Reach reach) {
  prospects_.at(reach.number()).resize(soon_.cluster().nodes().size());
  const auto dearest = (*std::ranges::max_element(options, {}, &Option::cost))->cost();
  const auto in_department = to_fit_department(waiter, dearest, reach);
  if (!in_department) return std::nullopt;
  std::vector<Victim> victims;
  for (auto* tenant : *in_department) evict(*tenant, victims);

  const Option* option = nullptr;
  std::pair<std::size_t, Selection> best;
  for (const auto* each : options) {
    auto found = search(waiter, *each, reach);
    if (!found || (option != nullptr && found->second.harm >= best.second.harm)) continue;
    option = each;
    best = std::move(*found);
  }
  if (option == nullptr) {
    for (const auto& victim : victims) {
      Accounts::set_leaving(*victim.tenant, false);
      soon_.take(victim.tenant->use);
    }
    return std::nullopt;
  }

  const auto& [node, selection] = best;
  for (auto* tenant : selection.tenants) {
    if (reach.loses_no_work) tenant->use = tenant->use_if_paused();
    evict(*tenant, victims);
  }
  const auto& room = soon_[node];
  const auto kept = room.kept_from(never);
  const auto with_room = soon_.cards_for(node, *option, kept.cards);
  const auto in_use = with_room & ~room.empty;
  const auto cards = best_linked(
      soon_.cluster(), node, count_of(in_use) >= option->count ? in_use : with_room, option->count);
  auto host = room.host_for(*waiter.shape, *option, kept.host).value_or(Host{});
  // It learns how much more it can have once it is known what its victims keep.
  host.memory = std::min(host.memory, room.least_host(*waiter.shape, *option).memory);
  const auto spot = soon_.spot_on(node, *option, cards.cards, host);
  soon_.take(spot.use);
  return Clearance{spot, std::move(victims)};
}

}  // namespace tranche

#include "scheduler/reclaim.h"

#include <algorithm>
#include <ranges>

#include "scheduler/topology.h"

namespace tranche {
namespace {

// Among sets of as many GPUs, spare a project within its fair share, then a job that its owner put
// above their others, then the one that has run longest. Each is a part of the GPUs held.
constexpr double within_share = 1e-4;
constexpr double above_owners_others = 1e-5;
constexpr double long_run = 1e-6;

/// A node has few tenants, and the search nearly always ends long before this.
constexpr int most_steps = 2000;

}  // namespace

/// The cheapest set of one node's tenants that makes room for one option. Tenants are tried out by
/// counting them as leaving, so that each project's floor holds for the set as a whole.
class Reclaimer::NodeSearch {
 public:
  NodeSearch(Reclaimer& reclaimer, std::size_t node, const Shape& shape, const Option& option,
             Right right)
      : reclaimer_(&reclaimer),
        room_(&(reclaimer.trial_ = reclaimer.soon_[node])),
        shape_(&shape),
        option_(&option),
        right_(right),
        kept_(room_->kept_from(never)),
        among_(reclaimer.soon_.cluster().cards_of(node, option.kind) & room_->open & ~kept_.cards) {
    auto& candidates = reclaimer.candidates_;
    candidates.clear();
    for (auto* tenant : reclaimer.accounts_->tenants_on(node)) {
      if (reclaimer.may_evict(*tenant, right)) {
        candidates.emplace_back(reclaimer.harm_of(*tenant), tenant);
      }
    }
    std::ranges::sort(candidates, {},
                      [](const auto& each) { return std::pair(each.first, each.second->job->id); });
  }

  std::optional<Selection> run() {
    if (count_of(among_) < option_->count) return std::nullopt;
    if (option_->slice == SliceKind::whole) among_ &= could_be_emptied();
    if (count_of(among_) < option_->count) return std::nullopt;
    if (option_->count == 1 && count_of(room_->with_room(*option_, among_)) == 0) {
      // Card by card, which keeps each search tiny.
      for_each_card(among_, [&](std::size_t card) { begin(only_card(card)); });
    } else {
      begin(among_);
    }
    return std::move(best_);
  }

 private:
  [[nodiscard]] CardSet could_be_emptied() const {
    std::array<int, most_cards_in_a_node> evictable{};
    for (const auto& [harm, tenant] : reclaimer_->candidates_) {
      for_each_card(tenant->use.cards, [&](std::size_t card) { ++evictable.at(card); });
    }
    CardSet found = 0;
    for_each_card(among_ & room_->undisturbed, [&](std::size_t card) {
      if (evictable.at(card) == room_->cards[card].tenants) found |= only_card(card);
    });
    return found;
  }

  void begin(CardSet cards) {
    cards_ = cards;
    least_possible_ = 0;
    const auto nearest = room_->nearest_to_room(*option_, cards);
    for_each_card(nearest & ~room_->with_room(*option_, nearest), [&](std::size_t card) {
      least_possible_ += static_cast<double>(room_->shortfall(card, *option_).count) * 1000 /
                         static_cast<double>(room_->node->cards[card].usable_memory.count);
    });
    steps_left_ = most_steps;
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
    const auto& candidates = reclaimer_->candidates_;
    for (auto next = from; next < candidates.size() && steps_left_ > 0; ++next) {
      const auto [more, tenant] = candidates[next];
      if (best_ && harm + more >= best_->harm) return;
      // While cards are short, only their tenants help. After that, anyone's CPUs and memory do.
      if (tenant->leaving || (!has_cards && (tenant->use.cards & cards_ & ~with_room) == 0) ||
          !reclaimer_->may_evict(*tenant, right_)) {
        continue;
      }
      --steps_left_;
      chosen_.push_back(tenant);
      room_->release(tenant->use);
      Accounts::set_leaving(*tenant, true);
      const bool got_cards =
          !has_cards && count_of(room_->with_room(*option_, cards_)) >= option_->count;
      descend(got_cards ? 0 : next + 1, harm + more);
      Accounts::set_leaving(*tenant, false);
      room_->take(tenant->use);
      chosen_.pop_back();
    }
  }

  Reclaimer* reclaimer_;
  NodeRoom* room_;
  const Shape* shape_;
  const Option* option_;
  Right right_;
  Keep kept_;
  CardSet among_;

  CardSet cards_ = 0;
  double least_possible_ = 0;
  int steps_left_ = 0;
  std::vector<Tenant*> chosen_;
  std::optional<Selection> best_;
};

Reclaimer::Reclaimer(const Room& room, const Accounts& accounts, const Policy& policy, Time now)
    : soon_(room), accounts_(&accounts), policy_(&policy), now_(now) {
  for (std::size_t node = 0; node < room.cluster().nodes().size(); ++node) {
    for (const auto* tenant : accounts.tenants_on(node)) {
      if (tenant->leaving) soon_.release(tenant->use);
    }
  }
}

bool Reclaimer::may_evict(const Tenant& tenant, Right right) const {
  const auto& account = *tenant.member->project;
  const auto held = account.meter.staying();
  if (tenant.leaving || tenant.use.cards == 0 ||
      held - account.awaited - tenant.counts < account.entitlement.guarantee) {
    return false;
  }
  const auto& job = *tenant.job;
  if (!job.attempt || !job.request.preemptible) return false;
  return right == Right::quota ||
         (held > account.share && now_ - job.attempt->started_at >= policy_->min_run_time);
}

double Reclaimer::harm_of(const Tenant& tenant) const {
  const auto& job = *tenant.job;
  const auto& account = *tenant.member->project;
  const std::chrono::duration<double, std::chrono::hours::period> run(
      job.attempt ? std::max(now_ - job.attempt->started_at, Duration{}) : Duration{});
  return static_cast<double>(tenant.counts.count) *
         (1 + (account.meter.staying() - tenant.counts < account.share ? within_share : 0) +
          (tenant.member->lowest_priority < job.request.priority ? above_owners_others : 0) +
          long_run * run.count() / (run.count() + 1));
}

std::optional<Reclaimer::Selection> Reclaimer::search(std::size_t node, const Shape& shape,
                                                      const Option& option, Right right) {
  return NodeSearch(*this, node, shape, option, right).run();
}

std::optional<std::pair<std::size_t, Reclaimer::Selection>> Reclaimer::search(const Waiter& waiter,
                                                                              const Option& option,
                                                                              Right right) {
  const auto& shape = *waiter.shape;
  if (const auto& name = waiter.job->cleared_node) {
    const auto node = soon_.cluster().node_named(*name);
    auto found = search(node, shape, option, right);
    if (found && found->tenants.empty()) return std::pair(node, std::move(*found));
  }
  const auto harm_in = [](const std::optional<Selection>& found) {
    return found ? std::optional(found->harm) : std::nullopt;
  };
  auto& ranking = rankings_.at(static_cast<std::size_t>(right)).of(shape, option);
  const auto score = [&](std::size_t node) { return harm_in(search(node, shape, option, right)); };
  while (const auto top = ranking.best(soon_, option.kind, score)) {
    // Evictions elsewhere may since have brought a project here down to what it is due.
    auto found = search(top->stamp.node, shape, option, right);
    if (found && found->harm <= top->score) return std::pair(top->stamp.node, std::move(*found));
    ranking.rescore_best(harm_in(found));
  }
  return std::nullopt;
}

/// Where it is the department's limit that is short, its other projects give way, on any node.
std::optional<std::vector<Tenant*>> Reclaimer::to_fit_department(const Waiter& waiter,
                                                                 MilliGpus cost, Right right) {
  std::vector<Tenant*> chosen;
  const auto* department = waiter.owner->project->department;
  if (department == nullptr) return chosen;
  const auto& meter = department->meter;
  const auto excess = [&] { return meter.staying() + meter.promised + cost - meter.limit; };
  while (excess() > MilliGpus{}) {
    // The least that is enough alone, or else the largest.
    std::pair<std::pair<bool, double>, Tenant*> best{{}, nullptr};
    for (const auto* project : department->projects) {
      if (project->meter.staying() <= project->entitlement.guarantee) continue;
      for (auto* tenant : project->tenants) {
        if (!may_evict(*tenant, right)) continue;
        const bool too_small = tenant->counts < excess();
        const auto size = static_cast<double>(tenant->counts.count);
        const std::pair rank(too_small, harm_of(*tenant) - (too_small ? 2 * size : 0));
        if (best.second == nullptr || rank < best.first) best = {rank, tenant};
      }
    }
    if (best.second == nullptr) break;
    Accounts::set_leaving(*chosen.emplace_back(best.second), true);
  }
  const bool fits = excess() <= MilliGpus{};
  for (auto* tenant : chosen) Accounts::set_leaving(*tenant, false);
  if (!fits) return std::nullopt;
  return chosen;
}

void Reclaimer::evict(Tenant& tenant, std::vector<Victim>& victims) {
  victims.push_back({&tenant, tenant.member->project->stake()});
  Accounts::set_leaving(tenant, true);
  soon_.release(tenant.use);
}

std::optional<Reclaimer::Clearance> Reclaimer::clear_for(const Waiter& waiter, Options options,
                                                         Right right) {
  if (options.empty()) return std::nullopt;
  const auto dearest = (*std::ranges::max_element(options, {}, &Option::cost))->cost();
  const auto in_department = to_fit_department(waiter, dearest, right);
  if (!in_department) return std::nullopt;
  std::vector<Victim> victims;
  for (auto* tenant : *in_department) evict(*tenant, victims);

  const Option* option = nullptr;
  std::pair<std::size_t, Selection> best;
  for (const auto* each : options) {
    auto found = search(waiter, *each, right);
    if (!found || (option != nullptr && found->second.harm >= best.second.harm)) continue;
    option = each;
    best = std::move(*found);
  }
  if (option == nullptr) {
    for (auto* tenant : *in_department) {
      Accounts::set_leaving(*tenant, false);
      soon_.take(tenant->use);
    }
    return std::nullopt;
  }

  const auto& [node, selection] = best;
  for (auto* tenant : selection.tenants) evict(*tenant, victims);
  const auto& room = soon_[node];
  const auto kept = room.kept_from(never);
  const auto with_room = soon_.cards_for(node, *option, kept.cards);
  const auto in_use = with_room & ~room.empty;
  const auto cards = best_linked(
      soon_.cluster(), node, count_of(in_use) >= option->count ? in_use : with_room, option->count);
  const auto spot =
      soon_.spot_on(node, *option, cards.cards,
                    room.host_for(*waiter.shape, *option, kept.host).value_or(Host{}));
  soon_.take(spot.use);
  return Clearance{spot, std::move(victims)};
}

}  // namespace tranche

#include "scheduler/reservations/reservation.h"

#include <algorithm>
#include <tuple>

#include "scheduler/reservations/blockers.h"

namespace tranche {
namespace {

Host at_least_nothing(Host host) {
  return {std::max(host.cpus, MilliCpus{}), std::max(host.memory, Bytes{})};
}

/// Finds what a waiter would keep on one node, with one of its options.
class Forecast {
 public:
  Forecast(const Waiter& waiter, const Room& room, const Accounts& accounts, const Queue& queue,
           Packing packing, Time now)
      : waiter_(&waiter),
        room_(&room),
        accounts_(&accounts),
        queue_(&queue),
        packing_(packing),
        now_(now) {}

  /// Otherwise it is only the GPU memory in its way that counts.
  [[nodiscard]] bool weighs_jobs_for(const Option& option) const {
    return packing_ == Packing::learned && option.slice == SliceKind::whole && option.count > 1;
  }

  std::optional<std::pair<Keep, Blockers>> on(std::size_t node, const Option& option) {
    const auto& room = (*room_)[node];
    const auto kept = room.kept_from(never);
    auto among = room_->cluster().cards_of(node, option.kind) & room.open & ~kept.cards;
    for_each_card(among & ~room.undisturbed, [&](std::size_t card) {
      if (!queue_->could_serve({node, card}, option, *waiter_->job)) among &= ~only_card(card);
    });
    const auto bars_it = [](const Keep& it) { return it.job == JobId{} && it.host.cpus.count > 0; };
    if (room.drained || count_of(among) < option.count || std::ranges::any_of(room.keeps, bars_it))
      return std::nullopt;
    const auto needed = room.least_host(*waiter_->shape, option);
    if (!Host{room.node->cpus, room.node->memory}.covers(needed)) return std::nullopt;

    // Whatever of the host the jobs in its way will not give back has to be saved up.
    Host given_back;
    const auto& tenants = accounts_->tenants_on(node);
    if (!tenants.empty() && tenants.front()->gone_by != never) later_ = room;
    for (const auto* tenant : tenants) {
      if (tenant->gone_by == never) break;
      later_.release(tenant->use);
      given_back = given_back + tenant->use.host;
      const auto with_room = later_.with_room(option, among);
      if (count_of(with_room) >= option.count &&
          later_.host_for(*waiter_->shape, option, kept.host)) {
        return std::pair(
            Keep{waiter_->job->id, room.nearest_to_room(option, with_room),
                 at_least_nothing(needed - given_back), std::max(tenant->gone_by, now_)},
            Blockers{});
      }
    }
    const auto blockers = weighs_jobs_for(option) ? fewest_blockers(option.count, among, tenants,
                                                                    waiter_->job->spec.submitted_at)
                                                  : Blockers{room.nearest_to_room(option, among)};
    const auto in_its_way = blockers.cards & ~room.with_room(option, blockers.cards);
    given_back = {};
    for (const auto* tenant : tenants) {
      if ((tenant->use.cards & in_its_way) != 0) given_back = given_back + tenant->use.host;
    }
    return std::pair(Keep{waiter_->job->id, blockers.cards, at_least_nothing(needed - given_back)},
                     blockers);
  }

 private:
  const Waiter* waiter_;
  const Room* room_;
  const Accounts* accounts_;
  const Queue* queue_;
  Packing packing_;
  Time now_;
  NodeRoom later_;
};

/// When there will be room, how many jobs are in the way and how old, how much GPU memory is in the
/// way, and how many CPUs are lacking.
using Distance = std::tuple<Time, int, double, Bytes, MilliCpus>;

/// A quick look, which rules most nodes out. False if it cannot tell.
bool is_further(const NodeRoom& room, std::span<Tenant* const> tenants, const Option& option,
                bool weighs_jobs, const Distance& best) {
  if (!tenants.empty() && tenants.front()->gone_by != never) return false;
  if (get<Time>(best) != never) return true;
  if (option.slice != SliceKind::whole) return false;
  if (weighs_jobs) {
    int widest = 1;
    int lacking = option.count - count_of(room.empty);
    for (const auto* tenant : tenants) {
      widest = std::max(widest, count_of(tenant->use.cards));
      if (tenant->leaving) lacking -= count_of(tenant->use.cards);
    }
    return lacking > widest * get<int>(best);
  }
  // Where none has a share, each card that it lacks is wholly in its way.
  const bool has_only_whole_cards = std::ranges::all_of(tenants, [&](const Tenant* tenant) {
    return tenant->use.cards == 0 || tenant->use.of_each_card >= option.takes;
  });
  const auto least = option.takes * std::max(option.count - count_of(room.empty), 0);
  return has_only_whole_cards &&
         std::pair(least, MilliCpus{}) >= std::pair(get<Bytes>(best), get<MilliCpus>(best));
}

}  // namespace

std::optional<Reservation> reserve(const Waiter& waiter, Options options, const Room& room,
                                   const Accounts& accounts, const Queue& queue, Packing packing,
                                   Time now) {
  Forecast forecast(waiter, room, accounts, queue, packing, now);
  std::optional<Reservation> best;
  Distance best_distance;
  for (const auto* option : options) {
    for (const auto node : room.cluster().kinds()[option->kind].nodes) {
      if (best && is_further(room[node], accounts.tenants_on(node), *option,
                             forecast.weighs_jobs_for(*option), best_distance))
        continue;
      const auto found = forecast.on(node, *option);
      if (!found) continue;
      const auto& [keep, blockers] = *found;
      Bytes shortfall;
      for_each_card(keep.cards & ~room[node].with_room(*option, keep.cards),
                    [&](std::size_t card) { shortfall += room[node].shortfall(card, *option); });
      const std::tuple distance(keep.until.value_or(never), blockers.jobs, blockers.age, shortfall,
                                left_of(keep.host.cpus, room[node].free.cpus));
      if (best && distance >= best_distance) continue;
      best = {node, keep, room[node].is_crowded_without_gpu(*waiter.shape, *option)};
      best_distance = distance;
    }
  }
  return best;
}

std::optional<Time> due_under(const Meter& meter, MilliGpus more, const Account& account) {
  std::vector<std::pair<Time, MilliGpus>> endings;
  const auto gather = [&](const Account& project) {
    for (const auto* tenant : project.tenants) {
      if (tenant->gone_by == never) continue;
      for_each_meter(*tenant->job, *tenant->member, *tenant->model, [&](const Meter& each) {
        if (&each == &meter) endings.emplace_back(tenant->gone_by, tenant->counts);
      });
    }
  };
  if (meter.scope == Scope::department) {
    for (const auto* project : account.department->projects) gather(*project);
  } else {
    gather(account);
  }
  std::ranges::sort(endings);
  auto excess = meter.held + meter.promised + more - meter.limit;
  for (const auto& [time, counts] : endings) {
    excess -= counts;
    if (excess <= MilliGpus{}) return time;
  }
  return std::nullopt;
}

}  // namespace tranche

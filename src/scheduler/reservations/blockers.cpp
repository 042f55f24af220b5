#include "scheduler/reservations/blockers.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace tranche {
namespace {

double age_of(const Tenant& tenant, Time at) {
  const auto& attempt = tenant.job->status.attempt;
  if (!attempt || attempt->started_at >= at) return 0;
  return std::log1p(
      std::chrono::duration<double, std::chrono::hours::period>(at - attempt->started_at).count());
}

}  // namespace

Blockers fewest_blockers(int count, CardSet among, std::span<Tenant* const> tenants,
                         Time asked_at) {
  struct Candidate {
    /// A job is divided among its cards.
    double jobs = 0;
    double age = 0;
    JobId holder{};
    std::size_t card = 0;

    auto operator<=>(const Candidate&) const = default;
  };
  boost::container::small_vector<Candidate, 8> ranked;
  for_each_card(among, [&](std::size_t card) { ranked.push_back({.card = card}); });
  boost::container::small_vector<std::pair<CardSet, double>, 8> holders;
  for (const auto* tenant : tenants) {
    const auto cards = tenant->use.cards & among;
    if (tenant->use.is_paused || tenant->leaving || cards == 0) continue;
    const auto age = holders.emplace_back(cards, age_of(*tenant, asked_at)).second;
    for_each_card(cards, [&](std::size_t card) {
      auto& each = ranked[static_cast<std::size_t>(count_of(among & (only_card(card) - 1)))];
      each = {each.jobs + 1.0 / count_of(cards), each.age + age, tenant->job->id, card};
    });
  }
  std::ranges::sort(std::span(ranked.data(), ranked.size()));
  Blockers blockers;
  for (const auto& each : ranked | std::views::take(count)) blockers.cards |= only_card(each.card);
  for (const auto& [cards, age] : holders) {
    if ((cards & blockers.cards) == 0) continue;
    ++blockers.jobs;
    blockers.age += age;
  }
  return blockers;
}

}  // namespace tranche

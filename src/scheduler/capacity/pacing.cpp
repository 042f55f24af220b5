#include "scheduler/capacity/pacing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace tranche {
namespace {

// In seconds of the card's time. A share is held from the first, and wholly from the second, which
// is far enough on that a reading which lags by half a second sets up no swing.
constexpr double debt_to_hold = 0.1;
constexpr double debt_to_stop = 0.9;
constexpr double most_debt = 5;
/// Enough that the noise in the readings of a share that stays under its due never uses it up.
constexpr double most_credit = 1.5;

// In seconds.
/// It outlasts any queue that was measured, and the time that makes up for it.
constexpr double longest_stop = 10;
/// Longer than the last hold, which is still running when this begins.
constexpr double shortest_thaw = 0.5;
/// A queue would have run out before this much of the longest stop was left.
constexpr double sign_of_spinning = 2;
constexpr double first_respite = 60;
constexpr double longest_respite = 960;
constexpr double memory_of_processes = 10;

/// Weights that are closer than this are not worth a hold: it would win under three points.
constexpr double nearly_equal = 0.9;

/// Nothing says how much more a share could use. So it claims up to twice what it gets while the
/// card is full, which lets one that is crowded grow to its due. It claims less the more of the
/// card goes idle, and at this much only what it gets.
constexpr double most_appetite = 2;
constexpr double most_idle = 0.15;
constexpr double seconds_in_the_mean = 3;
constexpr double seconds_until_idle = 1;

/// What the contender `whose` gets when `time` is divided by weight, and nobody gets more than they
/// claim.
double due_of(std::size_t whose, std::span<const Contender> contenders,
              std::span<const double> claims, double time) {
  std::vector<std::size_t> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t each) { return claims[each] / contenders[each].weight; });
  double weights = 0;
  for (const auto& contender : contenders) weights += contender.weight;
  for (const auto each : order) {
    const double gets = std::min(claims[each], time * contenders[each].weight / weights);
    if (each == whose) return gets;
    time -= gets;
    weights -= contenders[each].weight;
  }
  return 0;
}

double most_for(const Contender& contender) {
  return contender.strict ? contender.weight : 1;
}

}  // namespace

Duration Pacing::length_of_hold(double part, Duration moment) {
  return part < 1 ? std::chrono::round<Duration>(moment * part) : Duration(2 * longest_moment_ms);
}

double Pacing::claim_of(const Contender& contender, const Record& record) const {
  if (record.quiet_for >= seconds_until_idle) return 0;
  const double appetite = std::lerp(most_appetite, 1, std::clamp(mean_idle_ / most_idle, 0.0, 1.0));
  const double wanted = record.held > 0 ? 1 : appetite * record.mean_use;
  return std::min(wanted, most_for(contender));
}

void Pacing::Record::observe(const Contender& contender, double seconds, double weight_of_news) {
  mean_use = std::lerp(mean_use, contender.use, weight_of_news);
  unseen_for = contender.use > 0 ? 0 : unseen_for + seconds;
  quiet_for = contender.use > 0 || held > 0 ? 0 : quiet_for + seconds;
  processes_age += seconds;
  if (contender.processes >= processes || processes_age > memory_of_processes) {
    processes = std::max(contender.processes, 1);
    processes_age = 0;
  }
}

void Pacing::Record::decide(double seconds) {
  stopped_for = held >= 1 ? stopped_for + seconds : 0;
  free_for -= seconds;
  if (stopped_for >= longest_stop) {
    const bool spins = unseen_for < sign_of_spinning;
    if (spins) respite = std::clamp(2 * respite, first_respite, longest_respite);
    free_for = spins ? respite : shortest_thaw;
  }
  if (free_for > shortest_thaw) debt = std::min(debt, 0.0);
  held = free_for > 0 ? 0
                      : std::clamp((debt - debt_to_hold) / (debt_to_stop - debt_to_hold), 0.0, 1.0);
}

bool Pacing::is_within_due(const Contender& contender, std::span<const Contender> all,
                           std::span<const double> claims) const {
  // The driver's looks are too few to tell whether several processes work at once or in turn.
  if (records_.at(contender.attempt).processes > 1) return false;
  for (std::size_t other = 0; other < all.size(); ++other) {
    if (claims[other] > 0 && contender.weight < nearly_equal * all[other].weight) return false;
  }
  return !contender.strict;
}

std::map<std::string, double> Pacing::step(std::span<const Contender> contenders, double outside,
                                           Duration elapsed) {
  const double seconds = std::chrono::duration<double>(elapsed).count();
  const double weight_of_news = -std::expm1(-seconds / seconds_in_the_mean);
  double idle = 1 - outside;
  for (const auto& contender : contenders) idle -= contender.use;
  mean_idle_ = std::lerp(mean_idle_, idle, weight_of_news);

  auto before = std::exchange(records_, {});
  std::vector<double> claims;
  for (const auto& contender : contenders) {
    auto& record = records_[contender.attempt] = before[contender.attempt];
    record.observe(contender, seconds, weight_of_news);
    claims.push_back(claim_of(contender, record));
  }

  std::map<std::string, double> holds;
  for (std::size_t each = 0; each < contenders.size(); ++each) {
    const auto& contender = contenders[each];
    auto& record = records_[contender.attempt];
    auto if_hungry = claims;
    if_hungry[each] = most_for(contender);
    const bool is_alone =
        std::ranges::count_if(if_hungry, [](double claim) { return claim > 0; }) == 1;
    const double due = is_alone ? most_for(contender)
                                : due_of(each, contenders, if_hungry, std::max(1 - outside, 0.1));
    const bool may_owe = contender.may_be_held && !is_within_due(contender, contenders, claims);
    record.debt = std::clamp(record.debt + (contender.use - due) * seconds, -most_credit,
                             may_owe ? most_debt : 0);
    record.decide(seconds);
    if (record.held > 0) holds[contender.attempt] = record.held;
  }
  return holds;
}

}  // namespace tranche

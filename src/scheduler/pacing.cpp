#include "scheduler/pacing.h"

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
constexpr double most_credit = 0.5;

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
    record.mean_use = std::lerp(record.mean_use, contender.use, weight_of_news);
    record.quiet_for = contender.use > 0 || record.held > 0 ? 0 : record.quiet_for + seconds;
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
    record.debt = std::clamp(record.debt + (contender.use - due) * seconds, -most_credit,
                             is_alone && !contender.strict ? 0 : most_debt);
    record.held =
        std::clamp((record.debt - debt_to_hold) / (debt_to_stop - debt_to_hold), 0.0, 1.0);
    if (record.held > 0) holds[contender.attempt] = record.held;
  }
  return holds;
}

}  // namespace tranche

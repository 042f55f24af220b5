#include "control/fleet/utilization_means.h"

#include <algorithm>

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// Callers can ask for samples much faster than the driver renews its figures.
constexpr Duration shortest_look = 250ms;

template <typename Key>
std::optional<int> percent_in(const std::map<Key, int>& percents, const Key& key) {
  const auto found = percents.find(key);
  return found == percents.end() ? std::nullopt : std::optional(found->second);
}

/// Over the looks for which `percent_of` has a value.
std::optional<int> mean_of(const auto& looks, auto percent_of) {
  Duration covered{};
  Duration weighted{};
  for (const auto& look : looks) {
    const std::optional<int> percent = percent_of(look);
    if (!percent) continue;
    covered += look.length;
    weighted += look.length * *percent;
  }
  if (covered < UtilizationMeans::shortest) return std::nullopt;
  return std::min(static_cast<int>((weighted + covered / 2) / covered), 100);
}

}  // namespace

void UtilizationMeans::average(Sample& sample, Time now) {
  if (now < last_) {
    looks_.clear();
    last_ = now;
  }
  looks_.resize(sample.size());
  const auto length = std::min(now - last_, window);
  if (length >= shortest_look) last_ = now;
  for (std::size_t index = 0; index < sample.size(); ++index) {
    auto& card = sample[index];
    auto& looks = looks_[index];
    Look look{now, length, card.utilization_percent};
    for (const auto& process : card.processes) {
      if (!process.utilization_percent) continue;
      look.processes[process.pid] = *process.utilization_percent;
      look.attempts[process.attempt] += *process.utilization_percent;
    }
    if (length >= shortest_look) looks.push_back(look);
    std::erase_if(looks, [&](const Look& each) { return each.at <= now - window; });

    card.mean_percent = mean_of(looks, [](const Look& each) { return each.card; });
    for (auto& process : card.processes) {
      process.mean_percent =
          mean_of(looks, [&](const Look& each) { return percent_in(each.processes, process.pid); });
    }
    for (const auto& entry : look.attempts) {
      const auto mean =
          mean_of(looks, [&](const Look& each) { return percent_in(each.attempts, entry.first); });
      if (mean) card.mean_by_attempt[entry.first] = *mean;
    }
  }
}

}  // namespace tranche::control

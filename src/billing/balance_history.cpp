#include "billing/balance_history.h"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace tranche::billing {
namespace {

Time end_of(const Entry& entry) {
  return entry.at + std::chrono::seconds(entry.seconds);
}

/// The part of its amount that is still to come at `time`. Each second is charged as it ends.
Credits part_after(const Entry& entry, Time time) {
  if (time < entry.at) return entry.amount;
  if (time >= end_of(entry)) return {};
  const auto passed = std::chrono::floor<std::chrono::seconds>(time - entry.at).count();
  const auto [each, rest] = std::div(entry.amount.count, entry.seconds);
  return entry.amount - Credits{(each * passed) + (rest * passed / entry.seconds)};
}

}  // namespace

std::vector<BalancePoint> balance_history(std::span<const Entry> posted,
                                          std::span<const Entry> accrued, Time now) {
  const auto earlier = std::ranges::find_if(
      posted, [](const Entry& each) { return !each.balance || each.kind == Entry::Kind::closing; });
  std::vector<Entry> entries(posted.begin(), earlier);
  if (entries.empty()) return {};
  // The grant that opened the account, or else when the entries that were not read had all ended.
  const auto first = end_of(entries.back());
  auto balance = entries.front().balance.value_or(Credits{});
  for (const auto& each : accrued) balance += entries.emplace_back(each).amount;

  std::set<Time> turns;
  for (const auto& each : entries) turns.insert({each.at, end_of(each)});
  std::vector<BalancePoint> points;
  for (const auto time : turns) {
    if (time < first || time >= now) continue;
    auto after = balance;
    Credits granted;
    for (const auto& each : entries) {
      after -= part_after(each, time);
      if (each.kind == Entry::Kind::grant && each.at == time) granted += each.amount;
    }
    if (granted != Credits{} && time > first) points.push_back({time, after - granted});
    points.push_back({time, after});
  }
  points.push_back({now, balance});
  return points;
}

}  // namespace tranche::billing

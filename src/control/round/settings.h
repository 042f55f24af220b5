#pragma once

#include <vector>

#include "core/calendar.h"
#include "scheduler/policy.h"

namespace tranche::control {

/// deploy/tranche.toml explains each.
struct Settings {
  Bytes outside_tolerance = mib(64);
  Duration retest_after = std::chrono::minutes(1);
  bool share_time = true;
  bool pause_partitions = false;
  /// On a cluster: it meters pods, and holds back, ends and changes nothing.
  bool only_watches = false;
  /// The OpenID provider's groups whose people are administrators.
  std::vector<std::string> administrators;
  Policy policy;
  Calendar calendar;
  std::vector<Duration> warn_at{std::chrono::hours(24), std::chrono::hours(1),
                                std::chrono::minutes(10)};
};

}  // namespace tranche::control

#pragma once

#include "scheduler/policy.h"

namespace tranche::control {

/// deploy/tranche.toml explains each.
struct Settings {
  Bytes outside_tolerance = mib(64);
  Duration retest_after = std::chrono::minutes(1);
  bool share_time = true;
  bool pause_partitions = false;
  Policy policy;
};

}  // namespace tranche::control

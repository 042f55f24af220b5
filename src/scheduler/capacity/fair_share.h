#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/quantity.h"

namespace tranche {

/// What one project, or one department, brings to the division of GPUs.
struct ShareDemand {
  MilliGpus guarantee;
  /// What it holds and waits for, up to its limit.
  MilliGpus demand;
  std::int64_t weight = 1000;
  int priority = 0;
  /// The GPUs that it has held of late.
  double recent_use = 0;
  MilliGpus held;
};

/// Each claim's fair share of `total`: the lesser of its guarantee and its demand, and then a part
/// of the surplus. That goes by priority, then by weight, shifted toward those who have used less
/// than their weight's part of late.
///
/// The surplus is handed out in multiples of `grain`, and odd ones go to the largest remainders.
/// Of equal claims, the earlier wins.
std::vector<MilliGpus> fair_shares(MilliGpus total, std::span<const ShareDemand> claims,
                                   MilliGpus grain = gpus(1));

}  // namespace tranche

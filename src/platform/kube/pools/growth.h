#pragma once

// Whether more nodes would let waiting work start. The scheduler itself is asked, on the cluster as
// it would be, so a pool never grows for a pod that a quota or a selector would still hold back.

#include <optional>
#include <set>
#include <string>

#include "platform/kube/pools/fleet.h"
#include "scheduler/scheduler.h"

namespace tranche::kube {

struct Growth {
  /// With a larger size. It may be new.
  std::optional<Pool> pool;
  /// The nodes that waiting work will get, and that are therefore not idle.
  std::set<std::string> awaited;
};

/// It grows one pool at a time. `input` must have been surveyed from this `cache` and `fleet`.
/// `plan` is the last that was made.
Growth growth_for(const ClusterCache& cache, const Fleet& fleet, const SchedulerInput& input,
                  const Plan& plan);

/// As `Conditions::prospects`.
std::shared_ptr<const NodeIndex> prospects_of(const ClusterCache& cache, const Fleet& fleet,
                                              const State& state);

/// The nodes that must stay, so that flexible GPUs which are reserved can still be had.
std::set<std::string> reserved_nodes(const SchedulerInput& input);

}  // namespace tranche::kube

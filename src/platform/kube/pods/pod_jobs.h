#pragma once

// A job stands for each GPU pod of a project, so that one scheduler and one meter serve both.

#include <vector>

#include "platform/kube/pools/fleet.h"

namespace tranche::kube {

/// A pod that has the gate, and that no job can stand for yet.
struct Stray {
  const PodFacts* pod;
  std::string why;
};

struct Adoptions {
  std::vector<Job> jobs;
  std::vector<Stray> strays;
  /// Those whose namespaces no longer belong to a project, and whose gates are to be lifted.
  std::vector<const PodFacts*> freed;
};

/// For the pods that have no job: a queued one for each that has the gate, and a running one for
/// each that has a node without having been admitted.
Adoptions adopt_pods(const ClusterCache& cache, const Fleet& fleet, const State& state, Time now);

/// The jobs that their pods, pools and groups have changed: bound, gone while they waited, over
/// their shares, or to be ended.
std::vector<Job> follow_pods(const ClusterCache& cache, const State& state, Time now);

}  // namespace tranche::kube

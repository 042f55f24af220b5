#pragma once

#include <span>
#include <vector>

#include "platform/kube/mirror/cluster_cache.h"

namespace tranche::kube {

/// Kubernetes chooses the node of a pod that the device plugin serves, and the kubelet its devices.
/// This gives each such job the slices that its pod really has. One that was promised those and has
/// none yet gets others, or goes back to the queue if its pod is still held. It returns the jobs
/// that it changes. `nodes` are those in pools.
std::vector<Job> reseat(const ClusterCache& cache, std::span<const Node> nodes, const State& state,
                        Time now);

}  // namespace tranche::kube

#pragma once

// The writes that would make the cluster match what is committed. Each stays wanted until its
// effect is seen, so the first round of a new leader is like any other.

#include <vector>

#include "platform/executor.h"
#include "platform/kube/client/writer.h"
#include "platform/kube/mirror/cluster_cache.h"

namespace tranche::kube {

// Their calls refer to the arguments, which must not change until those have been asked for.

/// Gates, claims, evictions, and the pods and disks of Tranche's own jobs. `freed` are pods whose
/// gates are lifted with no admission.
void want_of_pods(std::vector<Write>& writes, const ClusterCache& cache,
                  const platform::Desired& desired, const std::vector<const PodFacts*>& freed);

/// Each node's orders and labels, and the label of the server that leads.
void want_of_nodes(std::vector<Write>& writes, const ClusterCache& cache,
                   const platform::Desired& desired);

/// The key of the write that makes a job's pod.
std::string making_of(const Job& job);

/// Gives the node those labels in place of the ones that Tranche gave it before. Null if it has
/// them.
Json relabelling_of(const NodeFacts& node, const Labels& labels);

}  // namespace tranche::kube

#pragma once

#include <optional>

#include "platform/kube/mirror/cluster_link.h"
#include "platform/kube/pods/pod_jobs.h"
#include "platform/kube/pools/provisioner.h"

namespace tranche::kube {

/// What the inventory, the workload source and the executor share: one look at the cluster, which
/// they take in that order in a round.
struct Look {
  ClusterLink* link;
  ClusterCache cache;
  Provisioner provisioner{*cache.settings};
  /// Whether it is of this round.
  bool is_fresh = false;
  std::shared_ptr<const Fleet> fleet;
  /// Those in pools.
  std::vector<Node> nodes;
  /// Less the jobs, which have been yielded.
  Adoptions adoptions;
};

}  // namespace tranche::kube

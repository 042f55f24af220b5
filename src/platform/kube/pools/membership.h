#pragma once

// Which nodes each pool has, given how many it is to have.

#include <map>
#include <string>
#include <vector>

#include "platform/kube/pools/fleet.h"

namespace tranche::kube {

/// By node: when it last had work, or work was waiting that it will get.
using LastBusy = std::map<std::string, Time>;

/// The spare nodes that could join the pool now, from the one that it would take first.
std::vector<const NodeInfo*> spares_for(const Pool& pool, const Fleet& fleet, const State& state);

/// The nodes that a job has been granted a part of, or on which any pod holds a GPU.
std::set<std::string> busy_nodes(const ClusterCache& cache, const State& state);

/// The pool once it has let go of the nodes that have been drained, begun to drain those that it
/// should not have, and taken or ordered those that it lacks. Absent if it is to be deleted.
std::optional<Pool> with_its_nodes(Pool pool, const ClusterCache& cache, const Fleet& fleet,
                                   const State& state, const LastBusy& last_busy, Time now);

}  // namespace tranche::kube

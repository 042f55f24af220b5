#pragma once

// The cgroups of containers that the node's runtime has made.

#include <optional>
#include <string>
#include <vector>

#include "platform/local/sandbox/cgroups.h"

namespace tranche::node {

/// Absent unless that pod has a container with that id.
std::optional<local::Cgroup> cgroup_of(const std::string& pod_uid, const std::string& container);

/// Those above it, up to its pod's, each of which may have a memory limit of its own.
std::vector<local::Cgroup> cgroups_around(const local::Cgroup& container);

/// Moves a process out of this container, so that it outlives it.
void shelter(pid_t pid);

}  // namespace tranche::node

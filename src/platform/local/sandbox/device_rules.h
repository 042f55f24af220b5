#pragma once

#include <sys/types.h>

#include <span>

#include "os/files.h"

namespace tranche::local {

/// Changes which character devices the processes of a cgroup may open, under cgroups v1 or v2. The
/// OCI runtimes cannot do that to a sandbox that runs. What is already open stays open.
Result<> change_device_rules(const os::Path& cgroup, std::span<const dev_t> allowed,
                             std::span<const dev_t> denied);

}  // namespace tranche::local

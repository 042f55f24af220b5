#pragma once

#include <string>

#include "control/round/draft.h"

namespace tranche::control {

// Each is for the disk of a stopped container, and leaves the instance with a disk task.

Result<> grow_disk(Draft& draft, const Caller& caller, const std::string& name, Bytes size);

/// `kind` is `save`, `restore` or `discard`.
Result<> order_snapshot(Draft& draft, const Caller& caller, const std::string& name,
                        DiskTask::Kind kind, const std::string& snapshot);

/// Gives up the disks that a restore did not find.
Result<> reset_disks(Draft& draft, const Caller& caller, const std::string& name);

}  // namespace tranche::control

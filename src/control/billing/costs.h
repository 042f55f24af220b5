#pragma once

// What work has cost so far: what the ledger has, and what is running up. Each is absent if the
// store cannot be read.

#include <optional>

#include "control/round/snapshot.h"

namespace tranche::control {

/// Over all its attempts. An instance's run costs nothing itself.
std::optional<Credits> cost_of(const Job& job, const Snapshot& snapshot, Time now);
/// Of an array's tasks together.
std::optional<Credits> cost_of(const JobRange& jobs, const Snapshot& snapshot, Time now);
/// Of its flexible GPUs, in use or not, for as long as it had each.
std::optional<Credits> cost_of(const Instance& instance, const Snapshot& snapshot, Time now);

}  // namespace tranche::control

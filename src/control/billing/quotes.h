#pragma once

// What things cost an hour, at today's prices, and what they count as.

#include <optional>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// The most, of the kinds of card that could serve it. Absent if none could.
std::optional<Credits> quote(const Request& request, const SchedulerInput& input);
std::optional<Credits> quote(const Size& size, const SchedulerInput& input);
/// By its slices, once it has been given some.
std::optional<Credits> quote(const Job& job, const SchedulerInput& input);

/// What it would count against a quota, at the most. Absent if no card could serve it.
std::optional<MilliGpus> counts_of(const Request& request, const NodeIndex& cluster);
/// As far as its GPUs go.
Request request_for(const Size& size);

}  // namespace tranche::control

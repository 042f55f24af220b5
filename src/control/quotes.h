#pragma once

// What things cost an hour, at today's prices.

#include <optional>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// The most, of the kinds of card that could serve it. Absent if none could.
std::optional<Credits> quote(const Request& request, const Situation& situation);
std::optional<Credits> quote(const Size& size, const Situation& situation);
/// By its slices, once it has been given some.
std::optional<Credits> quote(const Job& job, const Situation& situation);

}  // namespace tranche::control

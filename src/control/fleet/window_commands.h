#pragma once

// Reservations and planned drains, which are for administrators. One that could not be honoured is
// refused. Each `order` is the window as far as its caller decides it.

#include "control/fleet/node_commands.h"
#include "control/round/draft.h"

namespace tranche::control {

inline constexpr std::size_t most_windows = 200;

Result<> create_reservation(Draft& draft, const Caller& caller, Window order,
                            const Calendar& calendar);

/// Reservations that have its cards then are given others. Returns the name that it gets.
Result<std::string> plan_drain(Draft& draft, const Caller& caller, const NodePart& part,
                               Window order, const Calendar& calendar);

/// In any letter case.
Result<const Window*> window_named(const State& state, const std::string& name);
Result<DeletedWindow> delete_window(const Caller& caller, const std::string& name,
                                    const State& state);

/// Cuts short the planned drains of that part which are under way.
std::vector<Change> end_drains_of(const NodePart& part, const State& state,
                                  const Calendar& calendar, Time now);

/// What would be lost, or not be there, if the window began as things stand.
std::vector<std::string> warnings_about(const Window& window, const SchedulerInput& input,
                                        const Calendar& calendar);

}  // namespace tranche::control

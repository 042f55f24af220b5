#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// An unfinished job once it is cancelled, or told to end. Nothing if that changes nothing.
std::optional<Job> cancelled(const Caller& caller, Job job, bool with_grace, Time now);

/// What is absent stays as it is.
struct JobEdit {
  std::optional<Duration> time_limit;
  /// Whether that is added to the limit that it has.
  bool adds_time = false;
  std::optional<int> priority;
};

/// Leaves out those that are being ended for good. It fails if that is all of them.
Result<std::vector<Job>> those_with_time_ahead(const std::vector<Job>& jobs);

/// For an unfinished job of the caller's.
Result<Job> edited(const Caller& caller, Job job, const JobEdit& edit, const State& state,
                   const Plan& plan, Time now);

}  // namespace tranche::control

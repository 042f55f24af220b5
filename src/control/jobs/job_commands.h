#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// An unfinished job once it is cancelled, or told to end. Nothing if that changes nothing.
std::optional<Job> cancelled(const Caller& caller, Job job, bool with_grace, Time now,
                             bool has_hung_up = false);

// Each of these three is for the unfinished jobs that an id names, and yields those that it
// changes. The caller may halt them.

/// Those that are queued start no more until they are released.
Result<std::vector<Job>> held(const Caller& caller, std::vector<Job> jobs, Time now);
Result<std::vector<Job>> released(const Caller& caller, std::vector<Job> jobs, const State& state,
                                  Time now);
/// Those that have begun are ended, and join the end of the queue.
Result<std::vector<Job>> requeued(const Caller& caller, std::vector<Job> jobs, Time now);

/// What is absent stays as it is.
struct JobEdit {
  std::optional<Duration> time_limit;
  /// Whether that is added to the limit that it has.
  bool adds_time = false;
  std::optional<int> priority;
  std::optional<Time> begin;
};

/// Leaves out those that are being ended for good. It fails if that is all of them.
Result<std::vector<Job>> those_with_time_ahead(const std::vector<Job>& jobs);

/// For an unfinished job of the caller's.
Result<Job> edited(const Caller& caller, Job job, const JobEdit& edit, const SchedulerInput& input,
                   const Plan& plan);

}  // namespace tranche::control

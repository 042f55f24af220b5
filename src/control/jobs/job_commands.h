#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/jobs/array_spec.h"
#include "scheduler/scheduler.h"

namespace tranche::control {

inline constexpr int most_unfinished_jobs_of_a_user = 10'000;

struct Submission {
  /// Filled in as far as the caller decides it: name, command, directory, home, context, attached,
  /// request, after and output. One in a container also has its container spec and identity.
  Job job;
  std::optional<std::string> project;
  /// Otherwise it is refused unless its first job can start at once, or once GPUs are taken back.
  bool may_wait = true;
  std::optional<ArraySpec> array;
};

/// A sandbox needs a local user to run as.
Result<UnixIdentity> identity_of(const Caller& caller, const Node& node);

/// The job, or the array's tasks, as they join the queue.
Result<std::vector<Job>> submit(const Caller& caller, Submission submission,
                                const SchedulerInput& input);

/// What would become of a job that joined the queue now.
struct Prospect {
  /// Absent if it would start at once, or once its evictions are over.
  std::optional<Explanation> wait;
  std::int64_t evictions = 0;
};

Prospect prospect_of(const Job& job, const SchedulerInput& input);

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

#pragma once

#include <optional>
#include <string>

#include "model/node.h"
#include "model/state.h"
#include "scheduler/scheduler.h"

namespace tranche::control {

inline constexpr int most_unfinished_jobs_of_a_user = 10'000;

struct Submission {
  /// Filled in as far as the caller decides it: name, command, directory, home, context, attached
  /// and request.
  Job job;
  std::optional<std::string> project;
  /// Otherwise a job that cannot start at once is refused.
  bool may_wait = true;
};

/// A sandbox needs a local user to run as.
Result<UnixIdentity> identity_of(const Caller& caller, const Node& node);

/// The job as it joins the queue.
Result<Job> submit(const Caller& caller, Submission submission, const State& state,
                   const Node& node, const Conditions& conditions, Time now);

/// The job once it is cancelled, or told to end. Nothing if that changes nothing.
Result<std::optional<Job>> cancel(const Caller& caller, Job job, bool with_grace, Time now);

/// Where a job stands, for `why`.
struct Standing {
  std::string reason;
  std::string message;
  /// Among the jobs that wait.
  std::optional<int> position;
};

Standing standing_of(const Job& job, const Plan& plan);

}  // namespace tranche::control

#pragma once

// Running finished jobs again. Each keeps its id and its logs, and joins the end of the queue.

#include "control/jobs/admission.h"
#include "control/jobs/job_lookup.h"

namespace tranche::control {

/// The job, or of an array the tasks that `chosen` names, or else those that failed, or else those
/// that were cancelled. Only their owner may, since they get the caller's environment.
Result<std::vector<Job>> jobs_to_retry(const Caller& caller, const Found& found,
                                       const std::optional<ArraySpec>& chosen,
                                       const Snapshot& snapshot);

struct Revival {
  std::vector<JobId> retried;
  /// Those that had been cancelled for waiting on them, and wait again.
  std::vector<JobId> dependents;
  std::vector<Change> changes;
};

/// Brings those jobs back as `submission` has them, which passes all that a new job must.
Result<Revival> retry(const Caller& caller, std::vector<Job> jobs, Submission submission,
                      bool keeps_dependencies, const Catalog& catalog, const Snapshot& snapshot,
                      Time now);

}  // namespace tranche::control

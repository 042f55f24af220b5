#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "control/jobs/array_spec.h"
#include "control/round/snapshot.h"

// Whether a job is accepted. Every door submits through `admit`, so a rule on jobs goes there.

namespace tranche::control {

inline constexpr int most_unfinished_jobs_of_a_user = 10'000;

struct Submission {
  /// Its project, user, identity and time are left to be filled in.
  JobSpec spec;
  Batch batch;
  std::optional<std::string> project;
  /// Otherwise it is refused unless its first job can start at once, or once GPUs are taken back.
  bool may_wait = true;
  std::optional<ArraySpec> array;
  /// The ids or names of the jobs that it comes after, each with whether that must succeed.
  std::vector<std::pair<std::string, bool>> after;
  /// Absent means as its owner's default has it. The address is in `batch`.
  std::optional<std::vector<NotifyEvent>> notify;
};

/// A sandbox needs a local user to run as.
Result<UnixIdentity> identity_of(const Caller& caller, const Node& node);

/// The request with the CPUs, memory and GPUs of that size, if a job can have it.
Result<Request> with_size(Request request, const Size& size, std::span<const Node> nodes);

/// Whether the caller's job of that size would be accepted there, to start now or later.
bool may_run(const Caller& caller, const std::optional<std::string>& project, const Size& size,
             std::span<const Node> nodes, const SchedulerInput& input);

/// The job, its parts, or the array's tasks, as they join the queue, and after them any other
/// change.
Result<std::vector<Change>> admit(const Caller& caller, Submission submission,
                                  const Catalog& catalog, const Snapshot& snapshot, Time now);
/// The part of that which needs only what the scheduler knows.
Result<std::vector<Job>> submit(const Caller& caller, Submission submission,
                                const SchedulerInput& input);

/// Whether its owner may have `count` more unfinished jobs, and its context is its own.
Result<> check_against_others(const Job& job, std::size_t count, const State& state);

// An edit must pass these too.
Result<> check_request(const Request& request);
Result<> check_time_allowed(const Request& request, const Project& project);

/// What would become of a job that joined the queue now.
struct Prospect {
  /// Absent if it would start at once, or once its evictions are over.
  std::optional<Explanation> wait;
  std::int64_t evictions = 0;
};

Prospect prospect_of(const Job& job, const SchedulerInput& input);

}  // namespace tranche::control

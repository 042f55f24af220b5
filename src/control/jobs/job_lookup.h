#pragma once

// Finding jobs as a caller may, whether they have finished or not.

#include <string>
#include <vector>

#include "control/round/snapshot.h"

namespace tranche::control {

/// What an id or a name stands for: one job, or a whole array.
struct Found {
  /// For an array, the task that says most about it: one that runs, else one that waits, else the
  /// first that failed.
  Job job;
  bool is_array = false;

  /// With all the parts of a job on several nodes.
  [[nodiscard]] JobRange range() const;
  [[nodiscard]] std::string id() const;
};

/// Takes "job-12", "12", "array-12", or the name of one of the caller's own. Task 3 of an array is
/// "array-12_3", "12_3", "array-12[3]" or "NAME[3]".
Result<Found> find_job(const Snapshot& snapshot, const Caller& caller,
                       const std::string& id_or_name);

/// By rank. A job on one node is its own only part.
Result<std::vector<Job>> all_parts_of(const Snapshot& snapshot, const Job& job);
Result<Job> part_of(const Snapshot& snapshot, const Job& job, std::int64_t rank);

/// The query, for just the caller's own jobs and those of their projects' names. `check_may_see`
/// has the last word.
Result<store::JobQuery> within_reach(const Caller& caller, const State& state,
                                     store::JobQuery query);

std::vector<Job> unfinished_in(const State& state, const JobRange& range);

/// Refuses a dependency that can never be met.
Result<Dependency> dependency_on(const Snapshot& snapshot, const Caller& caller,
                                 const std::string& id_or_name, bool must_succeed);

}  // namespace tranche::control

#pragma once

#include <set>

#include "model/state.h"
#include "os/files.h"

namespace tranche::launch {

struct LogRetention {
  /// From a log's last change.
  Duration time = std::chrono::days(90);
  /// Of them all, on disk. It is never more than a quarter of their file system.
  Bytes size = gib(20);
};

/// Those whose logs are spared: the `unfinished`, and those after `last`, which have been submitted
/// since.
struct LiveJobs {
  explicit LiveJobs(const State& state) : last(state.last_job) {
    for (const auto& [id, job] : state.jobs) unfinished.insert(id);
  }

  std::set<JobId> unfinished;
  JobId last;
};

/// Deletes what is too old, and then the oldest of whoever has most, until the rest fit.
void delete_old_logs(const os::Path& state_folder, const LogRetention& retention,
                     const LiveJobs& live, Time now);

}  // namespace tranche::launch

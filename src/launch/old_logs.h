#pragma once

#include <set>

#include "model/jobs/job.h"
#include "os/files.h"

namespace tranche::launch {

struct LogRetention {
  /// From a log's last change.
  Duration time = std::chrono::days(90);
  /// Of them all, on disk. It is never more than a quarter of their file system.
  Bytes size = gib(20);
};

/// Deletes what is too old, and then the oldest of whoever has most, until the rest fit. It spares
/// the jobs that are `unfinished`, and those after `last`, which have been submitted since that was
/// known.
void delete_old_logs(const os::Path& state_folder, const LogRetention& retention,
                     const std::set<JobId>& unfinished, JobId last, Time now);

}  // namespace tranche::launch

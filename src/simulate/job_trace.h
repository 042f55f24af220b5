#pragma once

#include <optional>
#include <string>
#include <vector>

#include "simulate/dates.h"

namespace tranche::simulate {

struct TracedJob {
  Time submitted_at;
  Duration duration{};
  int gpus = 0;
  std::string tenant;
  /// Empty if the trace has no users.
  std::string user;
  std::optional<Duration> time_limit;
};

struct JobTrace {
  /// From the first submitted. There is at least one.
  std::vector<TracedJob> jobs;
  /// Jobs that had no GPU, or never ran.
  std::size_t left_out = 0;
};

/// Reads Philly's CSV or the output of `sacct --parsable2`.
Result<JobTrace> read_job_trace(const sheet::Source& source, std::optional<DateOrder> order);

}  // namespace tranche::simulate

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "simulate/dates.h"

namespace tranche::simulate {

struct TracedJob {
  Time submitted_at;
  Duration duration{};
  /// Whole cards, or a share of one.
  MilliGpus gpus;
  std::string tenant;
  /// Empty if the trace has no users.
  std::string user;
  std::optional<Duration> time_limit;
  /// Over all its nodes. Absent if the trace does not say.
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  int nodes = 1;
};

struct JobTrace {
  /// From the first submitted. There is at least one.
  std::vector<TracedJob> jobs;
  /// Jobs that had no GPU, or never ran.
  std::size_t left_out = 0;
  /// Those of them that had shards, of which it was not said how many a card has.
  std::size_t with_shards = 0;
};

/// Reads Philly's CSV or the output of `sacct --parsable2`. Tenants that differ only in letter case
/// are one, which is named in lower case.
Result<JobTrace> read_job_trace(const sheet::Source& source, std::optional<DateOrder> order,
                                std::optional<int> shards_of_a_card);

}  // namespace tranche::simulate

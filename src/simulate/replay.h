#pragma once

// Jobs that arrive, wait, run, are evicted and leave, under the server's scheduler.

#include <string>
#include <vector>

#include "model/state.h"
#include "scheduler/policy.h"
#include "simulate/job_trace.h"
#include "simulate/progress.h"

namespace tranche::simulate {

struct ReplaySetup {
  int gpus = 0;
  /// The last node has fewer if they do not divide.
  int gpus_in_a_node = 8;
  /// The scheduler sees this many of each user's waiting jobs, and the rest as those start. A pass
  /// takes time in proportion to what it sees, so with more than this waiting in all, passes are
  /// also two minutes apart. 0 is exact.
  std::size_t queue_depth = 0;
  Policy policy;
  /// Projects and departments. A tenant that has no project works in `default`.
  State plan;
};

/// What became of one job of the trace.
struct Fate {
  std::string project;
  /// It could never run, so a server would have refused it.
  bool refused = false;
  /// All the time that it spent in the queue, after evictions too.
  Duration waited{};
  int evictions = 0;
};

/// One attempt.
struct Stint {
  /// Its job's place in the trace.
  std::size_t job = 0;
  int gpus = 0;
  Time from;
  Time to;
  bool evicted = false;
};

struct History {
  /// In the trace's order.
  std::vector<Fate> fates;
  std::vector<Stint> stints;
};

/// An evicted job ends at once and starts again from nothing. A job runs on one node, so one that
/// is wider runs as parts of a node each. They start apart, and its wait is the longest of theirs.
Result<History> replay(const JobTrace& trace, const ReplaySetup& setup, const Progress& progress);

}  // namespace tranche::simulate

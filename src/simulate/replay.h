#pragma once

// Jobs that arrive, wait, run, are paused or ended, and leave, under the server's scheduler.

#include <string>
#include <vector>

#include "simulate/progress.h"
#include "simulate/replay_setup.h"

namespace tranche::simulate {

/// What became of one job of the trace.
struct Fate {
  std::string project;
  /// It could never run, so a server would have refused it.
  bool refused = false;
  /// All the time that it did not run: in the queue, paused, and while its memory was copied.
  Duration waited{};
  int evictions = 0;
  /// Those of them by which it was paused, and not ended later for its host memory.
  int pauses = 0;
  /// For how long it held its GPUs in vain: for work that was done again, and for copies.
  Duration lost{};
};

/// A time for which a job held its GPUs.
struct Stint {
  /// Its job's place in the trace.
  std::size_t job = 0;
  Time from;
  Time to;
};

struct History {
  /// In the trace's order.
  std::vector<Fate> fates;
  std::vector<Stint> stints;
};

/// docs/guides/simulating.md says what is modelled, and how.
Result<History> replay(const JobTrace& trace, const ReplaySetup& setup, const Progress& progress);

}  // namespace tranche::simulate

#pragma once

#include <string>
#include <vector>

#include "simulate/replay.h"

namespace tranche::simulate {

/// Of one project's jobs, or of all.
struct Tally {
  std::string name;
  MilliGpus quota;
  /// Absent if it has none.
  std::optional<MilliGpus> limit;
  std::size_t jobs = 0;
  std::size_t refused = 0;
  std::size_t evictions = 0;
  /// Those of them that were pauses.
  std::size_t pauses = 0;
  /// Of the work that finished, and of that which was done again or spent on copies.
  double gpu_hours = 0;
  double gpu_hours_lost = 0;
  /// Of the jobs that ran, from the shortest.
  std::vector<Duration> waits;
  /// The mean GPUs held in each equal step from `ReplayFigures::from` to `to`.
  std::vector<double> held;

  [[nodiscard]] Duration mean_wait() const;
  /// The least that `percent` of the waits do not pass.
  [[nodiscard]] Duration wait_at(double percent) const;
};

struct ReplayFigures {
  /// The first submission and the last end.
  Time from;
  Time to;
  Tally all;
  /// Those that have jobs, from the one that used most.
  std::vector<Tally> projects;
  /// Of all the GPUs, over that time.
  double allocation_percent = 0;
  /// Jobs that run on several nodes, as gangs.
  std::size_t split = 0;
  /// About the plan.
  std::vector<std::string> warnings;
  /// All the jobs under other rules, each by the name of those.
  std::vector<Tally> alternatives;
};

ReplayFigures figures_of(const JobTrace& trace, const ReplaySetup& setup, const History& history);

}  // namespace tranche::simulate

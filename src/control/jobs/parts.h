#pragma once

// A job on several nodes. Its parts are submitted, ended and queued again together, so they always
// have the same state and the same number of attempts.

#include <optional>
#include <span>
#include <vector>

#include "platform/executor.h"

namespace tranche::control {

inline constexpr int most_nodes_of_a_job = 512;

/// A new job as its parts, with the ids that follow its own. One on a single node stays as it is.
std::vector<Job> parts_of(Job job);

struct ObservedPart {
  const Job* job = nullptr;
  /// Present once its last process is gone.
  std::optional<platform::Exit> exit;
};

/// The parts that must change so that all go the same way: all are told to end once one has failed
/// or is being ended. `parts` are one job's, by rank.
std::vector<Job> kept_together(std::span<const ObservedPart> parts, Time now);

/// How each part is taken to have ended, which is how the whole has. Empty until all have ended.
std::vector<platform::Exit> common_exits(std::span<const ObservedPart> parts, Time now);

}  // namespace tranche::control

#pragma once

#include <optional>
#include <string>

#include "control/round/snapshot.h"

namespace tranche::control {

/// Where a job stands, for `why`.
struct Standing {
  std::string reason;
  std::string message;
  /// Among the jobs that wait.
  std::optional<int> position;
  /// When it would start or resume, if every job ran to its time limit.
  std::optional<Time> due;
};

Standing standing_of(const Job& job, const Snapshot& view, Time now);

}  // namespace tranche::control

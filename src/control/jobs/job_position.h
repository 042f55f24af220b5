#pragma once

#include <optional>
#include <string>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// Where a job stands, for `why`.
struct Standing {
  std::string reason;
  std::string message;
  /// Among the jobs that wait.
  std::optional<int> position;
  /// When the time limits of the jobs in its way run out.
  std::optional<Time> due;
};

Standing standing_of(const Job& job, const Plan& plan, Time now, const TimeZone& zone);

}  // namespace tranche::control

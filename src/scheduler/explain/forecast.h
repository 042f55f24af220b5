#pragma once

#include <map>

#include "scheduler/scheduler.h"

namespace tranche {

/// When the jobs that wait in `plan` would start or resume, if every job ran to its time limit and
/// no other came. It runs the scheduler forward to find out.
///
/// A job is absent if it waits for work with no limit, or for anything but time. So is one that is
/// too far back in a long queue, since the work that this may take is bounded.
std::map<JobId, Time> expected_starts(const SchedulerInput& input, const Plan& plan);

}  // namespace tranche

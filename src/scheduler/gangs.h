#pragma once

#include "scheduler/scheduler.h"

namespace tranche {

/// What the jobs of one gang have in common. Empty for any other job.
std::string gang_of(const Job& job);

/// As `schedule`, but the jobs of a gang start all together or not at all, and others are evicted
/// for them only if that makes room for all. The oldest gang that has room for only a part keeps
/// that part, so that it is not starved. Later ones keep nothing, so that two cannot deadlock.
Plan schedule_with_gangs(const SchedulerInput& input);

}  // namespace tranche

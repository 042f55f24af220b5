#pragma once

#include "scheduler/scheduler.h"

namespace tranche {

/// What the pods of one group have in common. Empty for any other job.
std::string group_of(const Job& job);

/// As `schedule`, but the pods of a group start all together or not at all, and others are evicted
/// for them only if that makes room for all. The oldest group that has room for only a part keeps
/// that part, so that it is not starved. Later ones keep nothing, so that two cannot deadlock.
Plan schedule_with_groups(const SchedulerInput& input);

}  // namespace tranche

#pragma once

#include "launch/context.h"
#include "model/jobs/job.h"

namespace tranche::launch {

/// What `init` is told of a running job: its variables, and where its output goes.
LaunchSpec plan_for(const Job& job);

}  // namespace tranche::launch

#pragma once

#include "launch/context.h"
#include "model/jobs/job.h"

namespace tranche::local {

/// What `init` is told of a running job: its variables, and where its output goes.
launch::LaunchSpec plan_for(const Job& job);

}  // namespace tranche::local

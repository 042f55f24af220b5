#pragma once

#include "launch/context.h"
#include "model/jobs/job.h"

namespace tranche::runtime {

/// What `init` is told of a running job: its variables, and where its output goes.
launch::Plan plan_for(const Job& job);

}  // namespace tranche::runtime

#pragma once

#include "advisor/estimate.h"
#include "core/json_fwd.h"

namespace tranche::advisor {

/// As `estimate --json` and the API both give it. Fields may be added, and never removed.
Json view_of(const Model& model, const Workload& workload, const Estimate& estimate);

}  // namespace tranche::advisor

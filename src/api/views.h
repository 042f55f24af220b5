#pragma once

// The API's form of each thing. Fields may be added, and never removed or changed.

#include <span>
#include <vector>

#include "control/controller.h"
#include "core/json.h"
#include "model/check.h"

namespace tranche::api {

Json job_view(const Job& job, const control::Controller& controller, Time now);

/// Those that the caller may use, by name.
Json project_views(const Caller& caller, const control::Controller& controller);

Json token_view(const Token& token);

/// Outside processes have a uid and no name: looking one up can take too long to do under a lock.
Json status_view(const Caller& caller, const control::Controller& controller);

Json report_view(std::span<const Check> checks, bool simulated);

}  // namespace tranche::api

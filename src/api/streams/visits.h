#pragma once

#include "api/router/call.h"

namespace tranche::api {

/// The run of the caller's own instance, if it runs or can be woken.
Result<Job> run_to_visit(const Backend& backend, const Caller& caller, const std::string& instance);

/// Counts as work in an instance's run, and wakes it if it was paused for having none. Returns
/// whether it is still paused.
Result<bool> visit(const Backend& backend, const Job& run);

}  // namespace tranche::api

#pragma once

#include <functional>

#include "api/router/call.h"

namespace tranche::api {

/// Finds the job or the instance's run that a call names, if the caller may do that to it.
using FindJob = std::function<Result<Job>(const control::Snapshot&, const char* action)>;

// Each returns once the step has been committed, and before it is over.
Result<Job> suspend(const Call& call, const FindJob& find);
Result<Job> resume(const Call& call, const FindJob& find);

}  // namespace tranche::api

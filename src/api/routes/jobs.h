#pragma once

#include "api/router/call.h"

namespace tranche::api {

/// The job or the array of that id or name, as it stands.
Result<http::Response> present_job(const Call& call, const std::string& id, unsigned status = 200);

/// Those jobs as they stand by now, with long commands cut short.
Result<http::Response> present_jobs(const Call& call, const std::vector<Job>& jobs);

}  // namespace tranche::api

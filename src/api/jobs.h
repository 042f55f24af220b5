#pragma once

#include "api/call.h"

namespace tranche::api {

/// The job or the array of that id or name, as it stands.
Result<http::Response> present_job(const Call& call, const std::string& id, unsigned status = 200);

}  // namespace tranche::api

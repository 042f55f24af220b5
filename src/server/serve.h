#pragma once

#include "launch/serve_options.h"

namespace tranche::server {

/// Serves until SIGTERM or SIGINT, and then ends the process. Running work goes on without it.
/// It returns only if it cannot start.
Result<> serve(const launch::ServeOptions& options);

}  // namespace tranche::server

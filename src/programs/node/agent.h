#pragma once

#include "programs/node/settings.h"

namespace tranche::node {

/// Serves the node's cards until SIGTERM or SIGINT, and then ends the process. Pods go on without
/// it. It returns only if it cannot start.
Result<> serve(const Settings& settings);

}  // namespace tranche::node

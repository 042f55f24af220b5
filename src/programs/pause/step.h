#pragma once

#include "platform/local/sandbox/bundle.h"

namespace tranche::pausing {

/// Takes the step that is ordered for the attempt, and records how it ended. Its descriptor 3 is
/// the lock for that step. It may be killed at any point, and run again.
Result<> take_step(const local::Bundle& bundle);

}  // namespace tranche::pausing

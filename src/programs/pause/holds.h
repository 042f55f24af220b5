#pragma once

#include "os/files.h"

namespace tranche::pausing {

/// Reads lines of "ATTEMPT MILLISECONDS", and freezes each attempt in `folder` for that long from
/// then. It thaws all that it holds when its input ends or it is told to end, and at its start all
/// that an earlier one may have left frozen. It never touches an attempt that is being paused.
void serve_holds(const os::Path& folder);

}  // namespace tranche::pausing

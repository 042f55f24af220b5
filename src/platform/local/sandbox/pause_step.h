#pragma once

#include "platform/local/sandbox/launcher.h"

namespace tranche::local {

/// Has tranche-pause take the step that the job is at, and waits for it. That program outlives the
/// server, so one that an earlier server started is waited for, and a step that is over is not
/// taken again.
PauseEnd take_pause_step(const Launcher& launcher, const Job& job);

}  // namespace tranche::local

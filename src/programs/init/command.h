#pragma once

#include <sys/types.h>

#include "core/result.h"
#include "launch/context.h"
#include "programs/init/streams.h"

namespace tranche::init {

/// Starts the command in a process group of its own. Call it before starting any thread.
///
/// If it cannot be run, the child says why on `init`'s own standard error and exits as a shell's
/// would: 127 if it is missing, 126 if it is not runnable.
Result<pid_t> start_command(const launch::Context& context, const launch::LaunchSpec& spec,
                            const Streams& streams);

/// Returns once nothing is left of what the command started. The caller is their subreaper.
///
/// They get a moment to finish by themselves, as the `tee` of `exec > >(tee log)` must. If the job
/// was `told_to_end` they get all of its grace period, at the end of which the server kills them:
/// a shell dies of SIGTERM at once, while the program under it is still saving its work.
void end_descendants(pid_t command, bool told_to_end);

}  // namespace tranche::init

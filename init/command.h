#pragma once

#include <sys/types.h>

#include "core/result.h"
#include "init/streams.h"
#include "launch/context.h"

namespace tranche::init {

/// Starts the command in a process group of its own. Call it before starting any thread.
///
/// If it cannot be run, the child says why on `init`'s own standard error and exits as a shell's
/// would: 127 if it is missing, 126 if it is not runnable.
Result<pid_t> start_command(const launch::Context& context, const launch::Plan& plan,
                            const Streams& streams);

/// Kills and reaps all that is left of what the command started. The caller is their subreaper.
void end_descendants();

}  // namespace tranche::init

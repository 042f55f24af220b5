#pragma once

#include "core/result.h"
#include "launch/context.h"
#include "os/signals.h"

namespace tranche::init {

/// Serves `exec` until it is told to end, and then ends all that is left. Its start command, if it
/// has one, may end without it.
Result<int> keep_instance(const launch::Context& context, const launch::LaunchSpec& spec,
                          const os::Signals& signals);

/// The shell for an `exec` that names no command.
std::vector<std::string> shell_for(const launch::LaunchSpec& spec, const launch::Context& asked);

/// Lets programs that ask `ldconfig`, or have lost LD_LIBRARY_PATH, find a container's driver.
void register_driver();

}  // namespace tranche::init

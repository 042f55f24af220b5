#pragma once

#include "core/result.h"
#include "launch/context.h"
#include "os/signals.h"
#include "programs/init/output.h"

namespace tranche::init {

/// What it serves while a command runs. Any may be empty.
struct Company {
  os::Fd caller;
  Output::Log log;
  /// Only the job's own command has one.
  os::Fd exec_listener;
  StreamKeeper* keeper = nullptr;
};

/// Runs the command, and returns its status once it and all that it started have ended. In an
/// instance, what it started may stay.
Result<int> see_through(const launch::Context& context, const launch::LaunchSpec& spec,
                        Streams streams, Company company, const os::Signals& signals);

}  // namespace tranche::init

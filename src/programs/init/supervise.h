#pragma once

#include "core/result.h"
#include "launch/context.h"
#include "os/signals.h"
#include "programs/init/streams.h"

namespace tranche::init {

/// The argument with which `init` starts itself for a `tranche exec`, whose socket is then its
/// `listener_fd`. A program that has threads cannot safely go on in a fork.
inline constexpr std::string_view exec_argument = "exec";

/// The descriptors that it serves while a command runs. Any may be empty.
struct Company {
  os::Fd caller;
  os::Fd log;
  /// Only the job's own command has one.
  os::Fd exec_listener;
};

/// Starts an `init` for the caller who waits there. If it cannot, they find their socket closed.
void admit_exec(const os::Fd& listener);

/// Runs the command, and returns its status once it and all that it started have ended. In an
/// instance, what it started may stay.
Result<int> see_through(const launch::Context& context, const launch::LaunchSpec& spec,
                        Streams streams, Company company, const os::Signals& signals);

}  // namespace tranche::init

#pragma once

// The way into a running sandbox. Each caller gets an `init` of their own, since a program that has
// threads cannot safely go on in a fork.

#include <string_view>

#include "core/result.h"
#include "launch/context.h"
#include "os/fd.h"
#include "os/signals.h"

namespace tranche::init {

// The arguments with which `init` starts itself for a caller, whose socket is then its
// `listener_fd`.
inline constexpr std::string_view exec_argument = "exec";
/// Once the job's command has ended: it only leads back to what is left of the output.
inline constexpr std::string_view rejoin_argument = "rejoin";

/// Starts an `init` for the caller who waits there. If it cannot, they find their socket closed.
void admit_caller(int listener, std::string_view argument);

/// Runs the caller's command in the job's folder and environment, or joins them to one that runs.
Result<int> serve_caller(const launch::LaunchSpec& spec, const os::Signals& signals,
                         bool may_start);

}  // namespace tranche::init

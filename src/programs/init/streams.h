#pragma once

#include <vector>

#include "core/result.h"
#include "launch/attach.h"
#include "launch/context.h"
#include "os/fd.h"

namespace tranche::init {

/// One of the command's outputs, on its way to the log and the caller.
struct Route {
  os::Fd from;
  /// Empty if only the log gets it.
  os::Fd to;
};

struct Placement {
  int number = 0;
  os::Fd fd;
};

/// The descriptors that the command starts with, and where its output goes.
struct Streams {
  std::vector<Placement> of_command;
  std::vector<Route> routes;
  /// The job's controlling terminal, if it has one.
  os::Fd terminal;
  os::Fd terminal_master;
};

/// No input, and one pipe for both outputs, which keeps their order. `to` may be empty.
Result<Streams> detached_streams(os::Fd to);

/// Input and any further descriptors are the caller's own, so nothing is read that the command does
/// not read. Output passes through a pipe, or a terminal where the caller has one, to be logged.
/// Unless `to` is empty, both outputs go there and not to the caller.
Result<Streams> attached_streams(launch::Hello hello, std::vector<os::Fd> received,
                                 const os::Fd& to);

/// The file that the launch spec names for the output, or nothing.
Result<os::Fd> open_output(const launch::Context& context, const launch::LaunchSpec& spec);

}  // namespace tranche::init

#pragma once

#include <vector>

#include "core/result.h"
#include "launch/attach.h"
#include "os/fd.h"

namespace tranche::init {

/// One of the command's outputs, on its way to the log and the caller.
struct Route {
  os::Fd from;
  /// Empty if nobody is attached.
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

/// No input, and one pipe for both outputs, which keeps their order in the log.
Result<Streams> detached_streams();

/// Input and any further descriptors are the caller's own, so nothing is read that the command does
/// not read. Output passes through a pipe, or a terminal where the caller has one, to be logged.
Result<Streams> attached_streams(const launch::Hello& hello, std::vector<os::Fd> received);

}  // namespace tranche::init

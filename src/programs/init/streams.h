#pragma once

#include <vector>

#include "core/result.h"
#include "launch/attach.h"
#include "launch/context.h"
#include "launch/frames.h"
#include "os/fd.h"

namespace tranche::init {

/// One of the command's outputs, on its way to the log and the caller.
struct Route {
  os::Fd from;
  /// Empty if only the log gets it.
  os::Fd to;
  /// As a stream names it.
  launch::Frame::Kind kind = launch::Frame::Kind::output;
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
  /// Where input from a stream is written.
  os::Fd input;
};

/// No input, and one pipe for both outputs, which keeps their order. `to` may be empty.
Result<Streams> detached_streams(os::Fd to);

/// Takes the descriptors that a caller hands over. Input and any further ones are then the caller's
/// own, so nothing is read that the command does not read. Output passes through a pipe, or a
/// terminal where the caller has one, to be logged. Unless `to` is empty, both outputs go there and
/// not to the caller. With `reports_to_caller`, `init`'s own standard error becomes the caller's.
Result<Streams> greet(const os::Fd& caller, const os::Fd& to, bool reports_to_caller);

/// For a caller on a stream. Standard error is the last of the command's descriptors.
Result<Streams> streams_like(StreamShape shape, os::Fd to);

/// The file that the launch spec names for the output, or nothing.
Result<os::Fd> open_output(const launch::Context& context, const launch::LaunchSpec& spec);

}  // namespace tranche::init

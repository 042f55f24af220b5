#pragma once

// Following a command through its stream. attach.h is the same for a caller on the server.

#include "cli/jobs/attach.h"
#include "cli/streams/stream_line.h"

namespace tranche::cli {

/// What this process's standard streams are. With `keep_stdout`, output goes to standard error.
StreamShape own_stream_shape(bool keep_stdout);

/// What a closed terminal, the quit key and Ctrl-] do.
enum class Parting : std::uint8_t { go_to_the_command, leave_it_running };

/// Stands in for the command until it ends: signals, keys, the terminal's size and Ctrl-Z. Returns
/// nothing if its attempt ended with no word on the stream.
Result<std::optional<Ended>> stand_in_for(Session& session, Joining joining, JobWatcher& watcher,
                                          Parting parting = Parting::go_to_the_command);

/// Only carries its bytes, on any thread, and returns its status. It hangs up on the command when
/// `interrupt` becomes readable.
Result<int> carry_stream(Session& session, Joining joining, int interrupt);

}  // namespace tranche::cli

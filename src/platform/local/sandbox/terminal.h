#pragma once

#include <functional>

#include "launch/exec.h"
#include "platform/local/sandbox/bundle.h"

namespace tranche::local {

/// Does what `tranche exec` does, for a caller who is at the other end of a stream socket, and
/// returns when the command or the caller has gone. A failure is told to the caller as text.
///
/// The stream has the terminal's bytes. Among the caller's, 0xFF, which UTF-8 never has, is
/// followed by the columns and the rows, in two bytes each with the high one first.
///
/// `note_typing` is called every few seconds in which the caller has typed.
void serve_terminal(const Bundle& bundle, const launch::ExecOrder& order, const os::Fd& stream,
                    const std::function<void()>& note_typing);

}  // namespace tranche::local

#pragma once

#include <functional>

#include "launch/frames.h"

namespace tranche::api {

/// Runs a command for a viewer who speaks no frames, such as a browser, and returns when either has
/// gone. `open` gives a stream to `init`. A failure is told to the viewer as text.
///
/// The viewer's socket has the terminal's bytes. Among those that they send, 0xFF, which UTF-8
/// never has, is followed by the columns and the rows, in two bytes each with the high one first.
///
/// `note_typing` is called every few seconds in which they have typed.
void serve_terminal(const std::function<Result<os::Fd>()>& open, const launch::StreamOrder& order,
                    const os::Fd& viewer, const std::function<void()>& note_typing);

}  // namespace tranche::api

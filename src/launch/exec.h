#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/result.h"
#include "launch/context.h"
#include "os/fd.h"
#include "os/files.h"

namespace tranche::launch {

/// Connects to the socket that `find` names, and asks it again at each try. A job reads as running
/// a moment before its sandbox is made. `what` names it in the error.
Result<os::Fd> connect_to_init(std::string_view what, const std::function<Result<os::Path>()>& find,
                               std::chrono::milliseconds patience = std::chrono::seconds(10));

/// Asks the `init` at the other end of `socket` for a stream that speaks frames.h.
Result<os::Fd> open_door(const os::Fd& socket);

/// The file that goes with an Exec. With no command, `init` chooses a shell.
Result<os::Fd> file_with(const Context& asked);

}  // namespace tranche::launch

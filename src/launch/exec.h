#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include <functional>
#include <string>
#include <vector>

#include "core/result.h"
#include "os/fd.h"
#include "os/files.h"

namespace tranche::launch {

struct ExecOrder {
  /// Empty for a shell.
  std::vector<std::string> command;
  bool is_job = false;
  bool in_container = false;
  /// The caller's SHELL and TERM. Either may be empty.
  std::string shell;
  std::string terminal;
};

/// Connects to the socket that `find` names, and asks it again at each try. A job reads as running
/// a moment before its sandbox is made. `what` names it in the error.
Result<os::Fd> connect_to_init(std::string_view what,
                               const std::function<Result<os::Path>()>& find);

/// A new terminal, whose master is the read end. `change` is given its settings.
Result<os::Pipe> make_terminal(const winsize& size, const std::function<void(termios*)>& change);

/// The file that goes with an Exec.
Result<os::Fd> file_with(const ExecOrder& order);

}  // namespace tranche::launch

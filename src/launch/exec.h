#pragma once

#include <string>
#include <vector>

#include "core/result.h"
#include "os/fd.h"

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

/// The file that goes with an Exec.
Result<os::Fd> file_with(const ExecOrder& order);

}  // namespace tranche::launch

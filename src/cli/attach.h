#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/fd.h"

namespace tranche::cli {

struct Ended {
  int status = 0;
  /// Whether Ctrl-C was typed while it ran.
  bool after_ctrl_c = false;
};

using News = std::function<std::vector<std::string>()>;

/// Hands this process's descriptors to a job's `init`, and stands in for the command until it ends:
/// signals, keys and Ctrl-Z. Returns nothing if `init` went without a word.
///
/// With `keep_stdout` the command's standard output goes to standard error. `news` is asked every
/// few seconds for messages to show.
std::optional<Ended> attach(const os::Fd& socket, bool keep_stdout, const News& news = {});

}  // namespace tranche::cli

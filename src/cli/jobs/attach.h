#pragma once

#include <optional>

#include "cli/jobs/job_watcher.h"
#include "os/fd.h"

namespace tranche::cli {

struct Ended {
  int status = 0;
  /// Whether Ctrl-C was typed while it ran.
  bool after_ctrl_c = false;
  /// The command has not ended. It is paused or out of reach, and so could not take the signal that
  /// was to end it.
  bool left_running = false;
  /// Some of its output did not reach standard output, and is only in the log.
  bool lost_output = false;
};

/// Whether a caller who gets that signal means the command to end.
bool ends_a_command(int signal);

/// Hands this process's descriptors to a job's `init`, and stands in for the command until it ends:
/// signals, keys and Ctrl-Z. Returns nothing if `init` went without a word.
///
/// With `keep_stdout` the command's standard output goes to standard error. The watcher is asked
/// every few seconds for messages to show, and input wakes an instance that sleeps.
std::optional<Ended> attach(const os::Fd& socket, bool keep_stdout, JobWatcher& watcher);

}  // namespace tranche::cli

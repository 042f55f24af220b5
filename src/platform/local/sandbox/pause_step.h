#pragma once

#include <functional>

#include "platform/local/sandbox/launcher.h"
#include "platform/local/sandbox/pause_files.h"

namespace tranche::local {

/// How tranche-pause is run, by one server or by Tranche's pod on a cluster's node.
struct Pauser {
  os::Path program;
  /// Has a bundle for each attempt.
  os::Path attempts_folder;
  std::string cuda_library;
  /// Moves a process of that program to where it outlives this one.
  std::function<void(pid_t)> shelter;

  static Pauser of(const Launcher& launcher);

  /// For the step that the attempt is at. `memory_limit` is the one that it has while it runs.
  [[nodiscard]] PauseOrder order_for(const Attempt& attempt, Duration timeout,
                                     Bytes memory_limit) const;
  /// Waits for the step. One that an earlier process has begun is waited for, and one that is over
  /// is not taken again.
  [[nodiscard]] PauseEnd take(const Bundle& bundle, const PauseOrder& order) const;
};

/// Takes the step that a job in a sandbox is at, which may be onto other cards.
PauseEnd take_pause_step(const Launcher& launcher, const Job& job);

}  // namespace tranche::local

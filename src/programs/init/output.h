#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "launch/log_file.h"
#include "programs/init/streams.h"

namespace tranche::init {

/// Copies the command's output to the log and to the caller. Each route has a thread, so that a
/// slow reader holds up the command, as it would without Tranche, but not the handling of signals.
class Output {
 public:
  /// `log` may be empty.
  Output(std::vector<Route> routes, os::Fd log);

  /// Passes on what is left. Call it once nothing can write any more. Fails if output was lost.
  Result<> finish();

 private:
  void copy(Route route);

  std::mutex log_mutex_;
  launch::LogWriter log_;
  os::Bell finishing_;
  std::atomic<int> write_error_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace tranche::init

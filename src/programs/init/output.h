#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "programs/init/keeper.h"
#include "programs/init/streams.h"

namespace tranche::init {

/// Copies the command's output to the log and to the caller. Each route has a thread, so that a
/// slow reader holds up the command, as it would without Tranche, but not the handling of signals.
class Output {
 public:
  /// Where the output is kept.
  using Log = std::function<void(std::string_view)>;

  /// `log` and `keeper` may be null.
  Output(std::vector<Route> routes, Log log, StreamKeeper* keeper);

  /// Passes on what is left. Call it once nothing can write any more. Fails if output was lost.
  Result<> finish();

 private:
  void copy(Route route);
  /// False if a caller on the stream wants no more of it.
  bool record(const Route& route, std::string_view bytes);

  std::mutex log_mutex_;
  Log log_;
  StreamKeeper* keeper_;
  os::Bell finishing_;
  std::atomic<int> write_error_ = 0;
  std::vector<std::thread> threads_;
};

Result<Output::Log> open_log(const launch::LaunchSpec& spec);

}  // namespace tranche::init

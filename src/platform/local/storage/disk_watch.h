#pragma once

#include <mutex>
#include <thread>

#include "config/config.h"
#include "control/round/service.h"
#include "platform/local/sandbox/launcher.h"

namespace tranche::local {

/// A file that holds room for the server itself, which nobody else can take, and gives it up a
/// piece at a time when the disk is otherwise full. Any thread may use it.
class SpaceReserve {
 public:
  explicit SpaceReserve(const os::Path& state_folder) : file_(state_folder / "reserve") {}

  /// Call it before writing.
  void give_if_needed();
  /// Takes back what the disk can spare.
  void refill();

 private:
  os::Path file_;
  std::mutex mutex_;
};

/// Keeps the state folder from filling up, on a thread of its own. It tells the service what each
/// project takes, and deletes old logs and kept files.
class DiskWatch {
 public:
  /// All must outlive it.
  DiskWatch(os::Path state_folder, const Config& config, const Launcher& launcher,
            SpaceReserve& reserve, control::Service& service);

 private:
  void watch(const std::stop_token& stopped);
  void measure(DiskUse use);
  void cut_oversized_files() const;

  os::Path folder_;
  const Config* config_;
  const Launcher* launcher_;
  SpaceReserve* reserve_;
  control::Service* service_;
  DiskUse told_;
  std::jthread thread_;
};

}  // namespace tranche::local

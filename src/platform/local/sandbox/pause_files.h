#pragma once

#include <optional>
#include <string>

#include "device/driver.h"
#include "platform/local/sandbox/bundle.h"

namespace tranche::local {

/// The cards of a sandbox, in the order of its slices, and the device nodes that it has for them.
struct SandboxCards {
  std::vector<std::string> uuids;
  std::vector<device::Mount> nodes;
};

/// One step of pausing or resuming, as tranche-pause is told it.
struct PauseOrder {
  /// As `Attempt::pause_steps`.
  int number = 0;
  bool resumes = false;
  /// Empty if the driver is not to be called.
  std::string cuda_library;
  /// For the driver's calls in one direction.
  Duration timeout{};
  /// The memory limit while GPU memory is on the host, and otherwise.
  Bytes raised_limit;
  Bytes usual_limit;
  /// For the kernels that a process has queued. Any call that copies nothing has twice this.
  Duration lock_timeout{};
  bool has_several_cards = false;
  /// Those that it is to run on. Empty if one has left the server.
  SandboxCards cards;
};

/// What the server and tranche-pause leave for each other in an attempt's folder.
class PauseFiles {
 public:
  explicit PauseFiles(const Bundle& bundle) : folder_(bundle.inner()) {}

  /// There is one from when a pause is begun until the job runs again.
  [[nodiscard]] std::optional<PauseOrder> order() const;
  [[nodiscard]] Result<> give(const PauseOrder& order) const;
  void withdraw_order() const;

  /// Absent unless that step is over.
  [[nodiscard]] std::optional<PauseEnd> end_of(int number) const;
  [[nodiscard]] Result<> record_end(int number, const PauseEnd& end) const;

  /// Those that the driver may have been asked to lock.
  [[nodiscard]] std::vector<pid_t> cuda_processes() const;
  [[nodiscard]] Result<> record_cuda_processes(const std::vector<pid_t>& pids) const;

  /// Those that its processes were last on, and every node that it may have. Absent until it is
  /// first paused.
  [[nodiscard]] std::optional<SandboxCards> cards() const;
  [[nodiscard]] Result<> record_cards(const SandboxCards& cards) const;

  /// Waits for the lock that is held by whoever takes a step.
  [[nodiscard]] Result<os::Fd> lock_for_step() const;
  /// That of whoever freezes or thaws the attempt. A pacer must not wait for it.
  [[nodiscard]] Result<os::Fd> lock_freezer(bool waits) const;

 private:
  os::Path folder_;
};

}  // namespace tranche::local

#pragma once

#include <optional>
#include <span>

#include "os/fd.h"

namespace tranche::os {

/// Blocks the signals in this thread and those that it starts, and delivers them on a descriptor.
class Signals {
 public:
  explicit Signals(std::span<const int> signals);

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// The next one that is pending. It never waits.
  [[nodiscard]] std::optional<int> take() const;
  /// Whether one that was taken was a Ctrl-C, rather than some process's doing.
  [[nodiscard]] bool saw_ctrl_c() const { return saw_ctrl_c_; }

 private:
  Fd fd_;
  mutable bool saw_ctrl_c_ = false;
};

/// Lets a blocked signal take its default effect on this process now.
void suffer(int signal);

/// How a shell reports a process that a signal ended.
constexpr int status_of_signal(int signal) {
  return 128 + signal;
}

/// A status from `waitpid` as a shell reports it.
int shell_status(int wait_status);

}  // namespace tranche::os

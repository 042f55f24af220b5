#pragma once

#include <poll.h>

#include <list>
#include <string>
#include <vector>

#include "launch/log_file.h"

namespace tranche::vm {

/// Joins a guest's serial port to its log, and to all who are looking at it. The guest never waits
/// for any of them.
class Console {
 public:
  Console(os::Fd serial, os::Fd listener, os::Fd log)
      : serial_(std::move(serial)), listener_(std::move(listener)), log_(std::move(log)) {}

  /// What `relay` is waiting for.
  [[nodiscard]] std::vector<pollfd> watched() const;
  /// It never waits.
  void relay();

 private:
  struct Viewer {
    os::Fd socket;
    std::string unsent;
  };

  void hear_guest();
  /// Returns whether it is still there.
  bool serve(Viewer& viewer);

  os::Fd serial_;
  os::Fd listener_;
  launch::LogWriter log_;
  std::list<Viewer> viewers_;
  /// What the guest has not yet taken.
  std::string typed_;
};

}  // namespace tranche::vm

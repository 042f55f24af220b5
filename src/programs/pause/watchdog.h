#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "core/quantity.h"
#include "core/result.h"

namespace tranche::pausing {

/// When the calls that are under way are given up. Two processes share it.
class Deadline {
 public:
  /// From now.
  void allow(Duration time) {
    allowed_ = time;
    until_ = Clock::now() + time;
  }
  [[nodiscard]] bool has_passed() const { return Clock::now() >= until_.load(); }
  [[nodiscard]] Duration allowed() const { return allowed_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<Duration> allowed_;
  std::atomic<Clock::time_point> until_;
};

/// Runs `calls` in a child, since a call into the driver can neither be interrupted nor trusted to
/// return. They have `at_first`, until they move their deadline.
Result<> run_watched(Duration at_first, const std::function<Result<>(Deadline&)>& calls);

}  // namespace tranche::pausing

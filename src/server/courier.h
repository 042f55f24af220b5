#pragma once

#include <thread>

#include "config/config.h"
#include "control/round/service.h"

namespace tranche::server {

/// Delivers users' notifications on a thread of its own, so that a slow relay holds up nothing
/// else. One that is not taken is tried again for three days. After a crash, one may arrive twice.
class Courier {
 public:
  /// Make it before the service runs. Both must outlive it.
  Courier(control::Service& service, const Config& config);

  void start();
  /// Returns once its thread has ended.
  void stop() { thread_ = {}; }

 private:
  /// Of one destination, by the machine's uptime.
  struct Backoff {
    Duration pause{};
    Duration next_try{};
  };

  void run(const std::stop_token& stopped);
  /// The oldest whose destination is due.
  std::optional<Notification> next_due();
  void deliver(const Notification& notification);
  Result<> send(const Notification& notification);

  control::Service* service_;
  const Config* config_;
  /// By mail address or URL, so that one which is down holds up no other.
  std::map<std::string, Backoff> backoffs_;
  std::uint64_t revision_seen_ = 0;
  os::Bell news_;
  os::Bell stopping_;
  std::jthread thread_;
};

}  // namespace tranche::server

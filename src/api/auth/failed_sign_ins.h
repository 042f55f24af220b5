#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/quantity.h"

namespace tranche::api {

/// Counts them by address, a minute at a time. Any thread may use it.
class FailedSignIns {
 public:
  static constexpr int most = 20;

  void note(const std::string& address, Duration uptime) {
    const std::scoped_lock locked(mutex_);
    forget_old(uptime);
    if (by_address_.size() < most_addresses || by_address_.contains(address))
      ++by_address_[address];
  }

  bool are_too_many(const std::string& address, Duration uptime) {
    const std::scoped_lock locked(mutex_);
    forget_old(uptime);
    return by_address_.contains(address) && by_address_.at(address) >= most;
  }

 private:
  static constexpr std::size_t most_addresses = 100'000;

  void forget_old(Duration uptime) {
    if (!by_address_.empty() && uptime - since_ < std::chrono::minutes(1)) return;
    by_address_.clear();
    since_ = uptime;
  }

  std::mutex mutex_;
  Duration since_{};
  std::map<std::string, int> by_address_;
};

}  // namespace tranche::api

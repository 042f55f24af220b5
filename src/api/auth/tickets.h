#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::api {

/// Random words that each stand for something, once and briefly. Any thread may use it.
template <typename Meaning>
class Tickets {
 public:
  explicit Tickets(Duration life) : life_(life) {}

  std::string issue(const Meaning& meaning) {
    const std::scoped_lock locked(mutex_);
    std::erase_if(issued_, [](const auto& entry) { return entry.second.second <= os::uptime(); });
    auto ticket = os::random_hex(24);
    issued_.try_emplace(ticket, meaning, os::uptime() + life_);
    return ticket;
  }

  /// One that `is_for_bearer` refuses is left for whom it is for.
  template <typename Test>
  std::optional<Meaning> redeem(const std::string& ticket, Test is_for_bearer) {
    const std::scoped_lock locked(mutex_);
    const auto found = issued_.find(ticket);
    if (found == issued_.end() || found->second.second <= os::uptime() ||
        !is_for_bearer(found->second.first))
      return std::nullopt;
    return std::move(issued_.extract(found).mapped().first);
  }

 private:
  Duration life_;
  std::mutex mutex_;
  std::map<std::string, std::pair<Meaning, Duration>> issued_;
};

}  // namespace tranche::api

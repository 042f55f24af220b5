#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/quantity.h"
#include "core/result.h"

namespace tranche::api {

/// A token bucket for each caller, which holds five seconds' worth. Any thread may use it.
class RateLimit {
 public:
  explicit RateLimit(int per_second) : per_second_(per_second) {}

  Result<> admit(const std::string& caller, Duration uptime);
  /// A request that takes long counts as one for each half millisecond of it. At the default rate,
  /// that holds a caller to a quarter of a core.
  void charge(const std::string& caller, std::chrono::microseconds cpu_time);

 private:
  struct Bucket {
    /// Requests, less what has drained.
    double level = 0;
    Duration at{};
  };

  int per_second_;
  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
};

}  // namespace tranche::api

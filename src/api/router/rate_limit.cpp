#include "api/router/rate_limit.h"

#include <algorithm>

namespace tranche::api {
namespace {

constexpr std::chrono::seconds burst{5};
constexpr std::chrono::duration<double, std::micro> one_request{500};
constexpr std::size_t most_buckets = 10'000;

}  // namespace

Result<> RateLimit::admit(const std::string& caller, Duration uptime) {
  const std::scoped_lock locked(mutex_);
  if (buckets_.size() > most_buckets)
    std::erase_if(buckets_, [&](const auto& entry) { return uptime - entry.second.at > burst; });
  auto& [level, at] = buckets_[caller];
  level = std::max(level - per_second_ * std::chrono::duration<double>(uptime - at).count(), 0.0);
  at = uptime;
  if (level < static_cast<double>(per_second_ * burst.count())) {
    ++level;
    return {};
  }
  return fail(Code::rate_limited,
              "you have made over {} requests a second, or fewer that were slow.\nWait for a "
              "second, and try again.",
              per_second_);
}

void RateLimit::charge(const std::string& caller, std::chrono::microseconds cpu_time) {
  const std::scoped_lock locked(mutex_);
  buckets_[caller].level += std::max(cpu_time / one_request - 1, 0.0);
}

}  // namespace tranche::api

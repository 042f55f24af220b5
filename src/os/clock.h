#pragma once

#include "core/quantity.h"

namespace tranche::os {

inline Time now() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

/// Since the machine booted, less any time asleep. Setting the clock does not move it.
inline Duration uptime() {
  return std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

std::chrono::microseconds cpu_time_of_thread();

}  // namespace tranche::os

#pragma once

#include <optional>
#include <string>

#include "core/calendar.h"

namespace tranche::os {

inline Time now() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

/// Since the machine booted, less any time asleep. Setting the clock does not move it.
inline Duration uptime() {
  return std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

/// Whether the machine's database has a zone such as "Europe/Paris".
bool is_time_zone(const std::string& name);

/// The days of that zone, or else of the machine's. libc has one zone for the whole process, so
/// call it once, before any thread is started.
Calendar adopt_time_zone(const std::optional<std::string>& name);

std::chrono::microseconds cpu_time_of_thread();

}  // namespace tranche::os

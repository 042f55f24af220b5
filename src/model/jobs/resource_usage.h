#pragma once

#include <algorithm>
#include <optional>

#include "core/quantity.h"

namespace tranche {

/// What an attempt has really used. Each figure only grows, and is absent until it is measured.
struct ResourceUsage {
  /// The most that it had on any one card.
  std::optional<Bytes> gpu_memory;
  /// For how long its cards worked for it, added up, within the time that they were `watched`.
  Duration gpu_time{};
  Duration watched{};
  /// The most host memory that it had, less caches.
  std::optional<Bytes> memory;
  std::optional<Duration> cpu_time;

  bool operator==(const ResourceUsage&) const = default;

  /// Takes in another account of the same attempt.
  void merge(const ResourceUsage& other) {
    gpu_memory = std::max(gpu_memory, other.gpu_memory);
    memory = std::max(memory, other.memory);
    cpu_time = std::max(cpu_time, other.cpu_time);
    // It has found since that the driver does not say.
    const bool is_untimed =
        other.watched == Duration{} && other.gpu_memory > Bytes{} && gpu_time == Duration{};
    if (other.watched <= watched && !is_untimed) return;
    gpu_time = other.gpu_time;
    watched = other.watched;
  }

  /// The mean over its cards. Absent where the driver did not say.
  [[nodiscard]] std::optional<int> gpu_percent(std::size_t cards) const {
    const auto all = watched * static_cast<std::int64_t>(cards);
    if (all <= Duration{}) return std::nullopt;
    return static_cast<int>(std::min<std::int64_t>((gpu_time * 100 + all / 2) / all, 100));
  }
};

}  // namespace tranche

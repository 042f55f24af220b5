#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/result.h"

namespace tranche {

/// An integer that only mixes with others of its unit.
template <typename Unit>
struct Quantity {
  std::int64_t count = 0;

  friend constexpr auto operator<=>(Quantity, Quantity) = default;
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return {a.count + b.count}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return {a.count - b.count}; }
  friend constexpr Quantity operator*(Quantity a, std::int64_t n) { return {a.count * n}; }
  friend constexpr Quantity operator/(Quantity a, std::int64_t n) { return {a.count / n}; }
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
};

using Bytes = Quantity<struct BytesUnit>;
using MilliGpus = Quantity<struct MilliGpusUnit>;
using MilliCpus = Quantity<struct MilliCpusUnit>;
/// In millionths.
using Credits = Quantity<struct CreditsUnit>;
/// Thousandths of a GPU, times milliseconds.
using GpuTime = Quantity<struct GpuTimeUnit>;
using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

inline constexpr Time never = Time::max();

constexpr Bytes mib(std::int64_t count) {
  return {count * 1024 * 1024};
}
constexpr Bytes gib(std::int64_t count) {
  return mib(count * 1024);
}
constexpr std::int64_t in_mib(Bytes bytes) {
  return bytes.count / mib(1).count;
}
constexpr MilliGpus gpus(std::int64_t count) {
  return {count * 1000};
}
constexpr double in_gpus(MilliGpus amount) {
  return static_cast<double>(amount.count) / 1000;
}
constexpr MilliCpus cpus(std::int64_t count) {
  return {count * 1000};
}

constexpr Credits credits(std::int64_t count) {
  return {count * 1'000'000};
}
constexpr GpuTime gpu_time(MilliGpus amount, Duration length) {
  return {amount.count * length.count()};
}
inline constexpr GpuTime gpu_hour = gpu_time(gpus(1), std::chrono::hours(1));

/// `amount - taken`, stopping at zero.
template <typename Unit>
constexpr Quantity<Unit> left_of(Quantity<Unit> amount, Quantity<Unit> taken) {
  return taken < amount ? amount - taken : Quantity<Unit>{};
}

/// `10GiB`, `10G`, `10gb`, `10 GB` and `10240MiB` are one size: GPU makers' GB are binary.
Result<Bytes> parse_size(std::string_view text);

/// `90s`, `1h30m`, `2d`, and Slurm's `MM:SS`, `HH:MM:SS` and `D-HH[:MM[:SS]]`.
Result<Duration> parse_duration(std::string_view text);

/// A count of GPUs or CPUs such as `2` or `0.25`, in thousandths. Finer amounts are refused.
Result<std::int64_t> parse_thousandths(std::string_view text);

/// `100` or `0.25`, up to a thousand million. Finer amounts than a millionth are refused.
Result<Credits> parse_credits(std::string_view text);

/// Exactly, as a decimal number.
std::string to_text(Credits amount);
/// In GPU-hours, to the nearest millionth.
std::string to_text(GpuTime time);
std::string to_text(Bytes bytes);
std::string to_text(MilliGpus amount);
std::string to_text(MilliCpus amount);
std::string to_text(Duration duration);
/// RFC 3339, in UTC.
std::string to_text(Time time);

}  // namespace tranche

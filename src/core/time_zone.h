#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/quantity.h"

namespace tranche {

/// What a clock on the wall reads.
using LocalTime = std::chrono::local_time<Duration>;

/// The rules of one zone. By default they are those of UTC.
struct TimeZone {
  /// "Europe/Paris". Empty for a machine's own zone whose name is not known.
  std::string name = "UTC";
  std::function<LocalTime(Time)> local_of = [](Time time) {
    return LocalTime(time.time_since_epoch());
  };
  /// The earlier, where the clocks read that twice. Where they skip it, as if they had not yet.
  std::function<Time(LocalTime)> time_of = [](LocalTime local) {
    return Time(local.time_since_epoch());
  };

  /// Of "UTC", "Z", "+01:00" or "UTC-5", in any letter case.
  static std::optional<TimeZone> fixed(std::string_view text);
};

/// Finds a zone by its name in the machine's database.
using ZoneFinder = std::function<std::optional<TimeZone>(const std::string&)>;

/// "2027-01-15 09:00", with the seconds unless they are 0.
std::string to_text(LocalTime local);
/// "2027-01-15 09:00 Europe/Paris".
std::string to_text(Time time, const TimeZone& zone);

}  // namespace tranche

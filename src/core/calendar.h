#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "core/names.h"
#include "core/quantity.h"
#include "core/time_zone.h"

namespace tranche {

/// A date in the server's time zone. It is no instant until a `Calendar` says which.
using Day = std::chrono::local_days;

/// A week begins on Monday.
enum class Period : std::uint8_t { day, week, month };

inline constexpr Names<Period, 3> period_names{{
    {Period::day, "day"},
    {Period::week, "week"},
    {Period::month, "month"},
}};

Day first_day_of(Period period, Day within);
Day first_day_after(Period period, Day within);

/// "2026-03-31", which sorts as the days do.
std::string to_text(Day day);
/// The year first, with dashes, slashes or dots.
Result<Day> parse_day(std::string_view text);

Day day_in_utc(Time time);

/// The server's time zone and its days, and the way to other zones.
struct Calendar {
  TimeZone zone;
  ZoneFinder find_zone = [](const std::string& /*name*/) { return std::optional<TimeZone>(); };

  [[nodiscard]] Day day_of(Time time) const {
    return std::chrono::floor<std::chrono::days>(zone.local_of(time));
  }
  /// Its first moment, which is not midnight where the clocks skip that.
  [[nodiscard]] Time start_of(Day day) const { return zone.time_of(day); }
  /// A name or an offset. An empty one means the server's.
  [[nodiscard]] std::optional<TimeZone> zone_named(const std::string& name) const {
    if (name.empty()) return zone;
    auto fixed = TimeZone::fixed(name);
    return fixed ? fixed : find_zone(name);
  }
};

}  // namespace tranche

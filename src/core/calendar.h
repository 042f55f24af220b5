#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "core/names.h"
#include "core/quantity.h"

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

/// A time zone's days.
struct Calendar {
  std::function<Day(Time)> day_of = day_in_utc;

  /// Its first moment, which is not midnight where the clocks skip that.
  std::function<Time(Day)> start_of = [](Day day) { return Time(day.time_since_epoch()); };
};

}  // namespace tranche

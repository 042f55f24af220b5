#include "core/calendar.h"

#include <algorithm>

#include "core/text.h"

namespace tranche {

using namespace std::chrono;

Day first_day_of(Period period, Day within) {
  if (period == Period::day) return within;
  if (period == Period::week) return within - (weekday(within) - Monday);
  const year_month_day date(within);
  return Day(date.year() / date.month() / 1);
}

Day first_day_after(Period period, Day within) {
  const auto first = first_day_of(period, within);
  if (period == Period::month) return Day(year_month_day(first) + months(1));
  return first + days(period == Period::week ? 7 : 1);
}

std::string to_text(Day day) {
  const year_month_day date(day);
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

Result<Day> parse_day(std::string_view text) {
  std::string dashed(trim(text));
  std::ranges::replace_if(dashed, [](char c) { return c == '/' || c == '.'; }, '-');
  if (const auto parts = split(dashed, '-'); parts.size() == 3 && parts[0].size() == 4) {
    const auto date = year(parse_integer<std::uint16_t>(parts[0]).value_or(0)) /
                      month(parse_integer<std::uint8_t>(parts[1]).value_or(0)) /
                      day(parse_integer<std::uint8_t>(parts[2]).value_or(0));
    if (date.ok() && date.year() >= year(1970) && date.year() < year(9999)) return Day(date);
  }
  return fail(Code::invalid_argument,
              "\"{}\" is not a date.\nWrite the year, the month and then the day: 2026-03-31.",
              printable(text));
}

Day day_in_utc(Time time) {
  return Day(floor<days>(time).time_since_epoch());
}

}  // namespace tranche

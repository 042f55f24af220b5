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
  std::vector<unsigned> numbers;
  for (const auto part : split(dashed, '-'))
    numbers.push_back(parse_integer<std::uint16_t>(part).value_or(0));
  // With the year last, only a day above 12 shows which of the others is the month.
  if (numbers.size() == 3 && numbers[2] >= 1970 &&
      (std::max(numbers[0], numbers[1]) > 12 || numbers[0] == numbers[1]))
    numbers = {numbers[2], std::min(numbers[0], numbers[1]), std::max(numbers[0], numbers[1])};
  if (numbers.size() == 3 && numbers[0] >= 1970 && numbers[0] < 9999 && numbers[1] <= 12 &&
      numbers[2] <= 31) {
    const auto date = year(static_cast<int>(numbers[0])) / month(numbers[1]) / day(numbers[2]);
    if (date.ok()) return Day(date);
    if (date.month().ok() && date.day().ok()) {
      return fail(Code::invalid_argument, "there is no {}.\nThat month has {} days.",
                  printable(text),
                  static_cast<unsigned>((date.year() / date.month() / last).day()));
    }
  }
  return fail(Code::invalid_argument,
              "\"{}\" is not a date.\nWrite the year, the month and then the day: 2026-03-31.",
              printable(text));
}

Day day_in_utc(Time time) {
  return Day(floor<days>(time).time_since_epoch());
}

}  // namespace tranche

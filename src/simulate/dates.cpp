#include "simulate/dates.h"

#include <array>
#include <ctime>

#include "core/text.h"

namespace tranche::simulate {

using namespace sheet;

namespace {

using namespace std::chrono;

constexpr std::array clear_dates{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y",  "%d.%m.%y",
                                 "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y"};
constexpr std::array day_first_dates{"%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"};
constexpr std::array month_first_dates{"%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"};
constexpr std::array clocks{"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};

std::optional<Duration> time_of_day(const char* text) {
  if (*text == '\0') return Duration{};
  if (std::string_view("T ,").find(*text) == std::string_view::npos) return std::nullopt;
  for (const auto* format : clocks) {
    std::tm parts{};
    const char* rest = strptime(&text[1], format, &parts);
    if (rest == nullptr) continue;
    Duration time = hours(parts.tm_hour) + minutes(parts.tm_min) + seconds(parts.tm_sec);
    if (*rest == '.') {
      char* end = nullptr;
      time += round<Duration>(duration<double>(std::strtod(rest, &end)));
      rest = end;
    }
    if (*rest != '\0' && trim(rest) != "UTC") {
      rest = strptime(rest, " %z", &parts);
      if (rest == nullptr || *rest != '\0') return std::nullopt;
    }
    return time - seconds(parts.tm_gmtoff);
  }
  return std::nullopt;
}

std::optional<Time> read_as(const std::string& text, std::span<const char* const> formats) {
  for (const auto* format : formats) {
    std::tm parts{};
    const char* rest = strptime(text.c_str(), format, &parts);
    const auto date = year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
    // A year of two digits also reads as one of four.
    if (rest == nullptr || !date.ok() || date.year() < year(1970)) continue;
    if (const auto time = time_of_day(rest)) return sys_days(date) + *time;
  }
  return std::nullopt;
}

Result<Time> read_seconds(const Table& table, const Table::Row& row, Table::Column column) {
  const auto count = table.number(row, column, 0, 1e10);
  if (!count) {
    return table.refuse(row, column, "is not a date and time.\nWrite it like 2024-03-31 17:05:00.");
  }
  if (*count > 30'000 && *count < 60'000 && *count != static_cast<int>(*count)) {
    return table.refuse(row, column,
                        "could be seconds, or a spreadsheet's count of days.\nFormat the column as "
                        "a date and time, and save it again.");
  }
  return Time(round<Duration>(duration<double>(*count)));
}

}  // namespace

Result<std::vector<Time>> times_in(const Table& table, Table::Column column,
                                   std::optional<DateOrder> order) {
  std::vector<Time> day_first;
  std::vector<Time> month_first;
  bool may_be_day_first = order != DateOrder::month_first;
  bool may_be_month_first = order != DateOrder::day_first;
  const Table::Row* doubtful = nullptr;
  for (const auto& row : table.rows()) {
    const std::string text(Table::text(row, column));
    auto one = read_as(text, clear_dates);
    auto other = one;
    if (!one)
      std::tie(one, other) =
          std::pair(read_as(text, day_first_dates), read_as(text, month_first_dates));
    if (!one && !other) one = other = TRY(read_seconds(table, row, column));
    may_be_day_first = may_be_day_first && one;
    may_be_month_first = may_be_month_first && other;
    if (!may_be_day_first && !may_be_month_first) {
      return table.refuse(row, column,
                          "has its day and month in another order than --date-order or the rows "
                          "above.\nWrite every date like 2024-03-31 17:05:00.");
    }
    if (one != other && doubtful == nullptr) doubtful = &row;
    day_first.push_back(one.value_or(Time{}));
    month_first.push_back(other.value_or(Time{}));
  }
  if (may_be_day_first && may_be_month_first && doubtful != nullptr) {
    return table.refuse(*doubtful, column,
                        "could have the day or the month first.\nSay which, with --date-order dmy "
                        "or --date-order mdy.");
  }
  return may_be_day_first ? day_first : month_first;
}

}  // namespace tranche::simulate

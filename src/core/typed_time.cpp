#include "core/typed_time.h"

#include <algorithm>
#include <cctype>

#include "core/text.h"

namespace tranche {
namespace {

constexpr std::size_t longest_typed_time = 100;
/// Keeps all that is worked out of a time far from overflow.
constexpr Duration furthest_time = std::chrono::days(100 * 365);

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

/// "+2h", "in 2h", "now+2h", "2h ago" or "2h".
std::optional<Duration> offset_in(std::string_view text, Tense tense) {
  if (text == "now") return Duration{};
  if (text.starts_with("now")) text = trim(text.substr(3));
  bool is_ago = tense == Tense::past;
  if (text.ends_with(" ago")) {
    text.remove_suffix(4);
    is_ago = true;
  } else if (text.starts_with('+') || text.starts_with('-') || text.starts_with("in ")) {
    is_ago = text.starts_with('-');
    text.remove_prefix(text.starts_with("in ") ? 3 : 1);
  } else if (text.find_first_of(":-/") != std::string_view::npos) {
    // A time of day or a date, though Slurm's durations look like those.
    return std::nullopt;
  }
  const auto length = parse_duration(trim(text));
  if (!length) return std::nullopt;
  return is_ago ? -*length : *length;
}

/// "9:00", "09:00:30", "9am", "2:30pm" or "noon".
std::optional<Duration> time_of_day_in(std::string_view text) {
  if (text == "noon") return std::chrono::hours(12);
  if (text == "midnight") return Duration{};
  const bool is_pm = text.ends_with("pm");
  const bool has_half = is_pm || text.ends_with("am");
  if (has_half) text.remove_suffix(2);
  auto parts = split(text, ':');
  if (parts.size() < (has_half ? 1U : 2U) || parts.size() > 3) return std::nullopt;
  parts.resize(3, "0");
  const auto hours = parse_integer<std::uint8_t>(parts[0]);
  const auto minutes = parse_integer<std::uint8_t>(parts[1]);
  const auto seconds = parse_integer<std::uint8_t>(parts[2].substr(0, parts[2].find('.')));
  if (!hours || !minutes || !seconds || *hours > (has_half ? 12 : 23) || *minutes > 59 ||
      *seconds > 59)
    return std::nullopt;
  return std::chrono::hours(has_half ? *hours % 12 + (is_pm ? 12 : 0) : *hours) +
         std::chrono::minutes(*minutes) + std::chrono::seconds(*seconds);
}

/// Makes one word of "15 Jan 2027" or "January 15". With no year it is the next or the last such
/// day, and this returns true.
bool join_named_month(std::vector<std::string>& words, Tense tense, Day today) {
  constexpr std::array<std::string_view, 12> months{
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  for (auto first = words.begin(); words.end() - first >= 2; ++first) {
    const bool is_day_first = parse_integer<int>(first[0]).has_value();
    const auto name = lowercase(first[is_day_first ? 1 : 0]);
    const auto* month =
        std::ranges::find_if(months, [&](auto each) { return each.starts_with(name); });
    if (name.size() < 3 || month == months.end()) continue;
    const auto in_year = [&](const auto& year) {
      return fmt::format("{}-{}-{}", year, month - months.begin() + 1, first[is_day_first ? 0 : 1]);
    };
    const bool has_year = words.end() - first >= 3 && parse_integer<unsigned>(first[2]);
    int year = static_cast<int>(std::chrono::year_month_day(today).year());
    const auto this_year = parse_day(in_year(year)).value_or(today);
    if (tense == Tense::future && this_year < today) ++year;
    if (tense == Tense::past && this_year > today) --year;
    *first = has_year ? in_year(first[2]) : in_year(year);
    words.erase(first + 1, first + (has_year ? 3 : 2));
    return !has_year;
  }
  return false;
}

/// Takes RFC 3339's T and zone as words of their own, and "9 am" as one.
std::vector<std::string> words_of_time(std::string_view text, Tense tense) {
  std::string spaced;
  bool is_in_clock = false;
  for (const char letter : text) {
    const bool follows_digit = !spaced.empty() && is_digit(spaced.back());
    const auto lower = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (follows_digit && is_in_clock && (lower == 'z' || lower == '+' || lower == '-'))
      spaced += ' ';
    spaced += letter == ',' || (follows_digit && lower == 't') ? ' ' : letter;
    is_in_clock = letter == ':' || (is_in_clock && (is_digit(letter) || letter == '.'));
  }
  std::vector<std::string> words;
  for (const auto word : split(spaced, ' ')) {
    const auto lower = lowercase(word);
    if (!words.empty() && (lower == "am" || lower == "pm")) {
      words.back() += lower;
    } else if (lower != "at" && lower != "on" &&
               lower != (tense == Tense::future ? "next" : "last")) {
      words.emplace_back(word);
    }
  }
  return words;
}

std::optional<std::chrono::weekday> weekday_in(std::string_view word) {
  constexpr std::array<std::string_view, 7> names{"sunday",   "monday", "tuesday", "wednesday",
                                                  "thursday", "friday", "saturday"};
  for (unsigned number = 0; number < names.size(); ++number) {
    if (word.size() >= 3 && names.at(number).starts_with(word)) return std::chrono::weekday(number);
  }
  return std::nullopt;
}

/// Each part at most once, in any order.
struct TimeParts {
  std::optional<Day> date;
  std::optional<int> days_from_today;
  std::optional<std::chrono::weekday> weekday;
  std::optional<Duration> clock;
  std::optional<TimeZone> zone;

  [[nodiscard]] bool has_day() const { return date || days_from_today || weekday; }

  bool take_day(const std::string& word) {
    if (const auto day = parse_day(word)) date = *day;
    for (const auto& [name, days] :
         {std::pair("yesterday", -1), std::pair("today", 0), std::pair("tomorrow", 1)}) {
      if (word == name) days_from_today = days;
    }
    weekday = weekday_in(word);
    return has_day();
  }

  bool take(const std::string& word, const Calendar& calendar) {
    if (!has_day() && take_day(lowercase(word))) return true;
    if (const auto read = clock ? std::nullopt : time_of_day_in(lowercase(word))) {
      clock = read;
      return true;
    }
    if (zone) return false;
    zone = calendar.zone_named(word);
    return zone.has_value();
  }

  [[nodiscard]] LocalTime resolve(LocalTime now, Tense tense) const {
    const auto today = std::chrono::floor<std::chrono::days>(now);
    const auto into_day = clock.value_or(Duration{});
    if (date) return *date + into_day;
    if (days_from_today) return today + std::chrono::days(*days_from_today) + into_day;
    const std::chrono::days step(weekday ? 7 : 1);
    const auto ahead = weekday ? *weekday - std::chrono::weekday(today) : std::chrono::days(0);
    LocalTime next = today + ahead + into_day;
    if (next <= now) next += step;
    return tense == Tense::future ? next : next - step;
  }
};

Result<Time> only_time_of(LocalTime local, const TimeZone& zone) {
  const auto time = zone.time_of(local);
  if (zone.local_of(time) != local) {
    return fail(Code::invalid_argument,
                "there is no {}: the clocks go forward then.\nChoose a time before or after that.",
                to_text(local));
  }
  for (const int minutes : {30, 60}) {
    if (zone.local_of(time + std::chrono::minutes(minutes)) != local) continue;
    return fail(Code::invalid_argument,
                "{} comes twice, since the clocks go back then.\nAdd its offset from UTC, as in "
                "{}.",
                to_text(local), to_text(time, {"", zone.local_of}));
  }
  return time;
}

Result<TypedTime> read_time(std::string_view text, Tense tense, const Calendar& calendar,
                            Time now) {
  const auto unreadable = fail(
      Code::invalid_argument,
      "\"{}\" is not a time.\nWrite it like 2027-01-15 09:00, with the year first, tomorrow 9:00 "
      "or {}. A zone such as Europe/Paris or UTC may follow.",
      printable(shortened(text, longest_typed_time, "...")),
      tense == Tense::future ? "+2h" : "2h ago");
  if (text.size() > longest_typed_time) return unreadable;
  if (const auto offset = offset_in(lowercase(trim(text)), tense)) return TypedTime{now + *offset};
  TimeParts parts;
  auto words = words_of_time(trim(text), tense);
  const bool lacks_year = join_named_month(words, tense, calendar.day_of(now));
  for (const auto& word : words) {
    if (parts.take(word, calendar)) continue;
    const auto day = parse_day(word);
    if (!day && day.error().message.starts_with("there is no")) return Failure(day.error());
    return unreadable;
  }
  if (!parts.has_day() && !parts.clock) return unreadable;
  const auto zone = parts.zone.value_or(calendar.zone);
  const auto local = parts.resolve(zone.local_of(now), tense);
  return TypedTime{parts.clock ? TRY(only_time_of(local, zone)) : zone.time_of(local),
                   parts.zone ? zone.name : "", parts.date && !lacks_year};
}

}  // namespace

Result<TypedTime> parse_time(std::string_view text, Tense tense, const Calendar& calendar,
                             Time now) {
  auto typed = TRY(read_time(text, tense, calendar, now));
  if (abs(typed.time - now) <= furthest_time) return typed;
  return fail(Code::invalid_argument, "\"{}\" is over 100 years away.\nCheck the year.",
              printable(text));
}

}  // namespace tranche

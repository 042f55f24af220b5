#include "core/quantity.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/text.h"

namespace tranche {
namespace {

using namespace std::chrono_literals;
__extension__ using Wide = __int128;

/// Far beyond any machine, and small enough that sums and thousandths of it fit 64 bits.
constexpr Bytes largest_size = gib(std::int64_t{1024} * 1024);
constexpr Duration longest_duration = std::chrono::days(3650);
constexpr std::int64_t most_thousandths = 1'000'000'000;

struct Decimal {
  Wide digits = 0;
  Wide scale = 1;

  [[nodiscard]] Wide times(std::int64_t unit) const { return digits * unit / scale; }
};

/// Removes a leading number such as `12`, `1.5` or `.5` from `text`.
std::optional<Decimal> take_decimal(std::string_view& text) {
  constexpr std::size_t most_digits = 20;
  const auto number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto points = static_cast<std::size_t>(std::ranges::count(number, '.'));
  if (points > 1 || number.size() == points || number.size() > most_digits) return std::nullopt;
  Decimal decimal;
  bool after_point = false;
  for (const char c : number) {
    if (c == '.') {
      after_point = true;
      continue;
    }
    decimal.digits = decimal.digits * 10 + (c - '0');
    if (after_point) decimal.scale *= 10;
  }
  text = trim(text.substr(number.size()));
  return decimal;
}

std::optional<std::int64_t> bytes_in(std::string_view unit) {
  if (unit == "b") return 1;
  const auto power = std::string_view("kmgt").find(unit.front());
  const auto suffix = unit.substr(1);
  const bool known_suffix = suffix.empty() || suffix == "b" || suffix == "i" || suffix == "ib";
  if (power == std::string_view::npos || !known_suffix) return std::nullopt;
  return std::int64_t{1} << (10 * (power + 1));
}

std::optional<Duration> length_of(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, Duration>, 5> units{{
      {"ms", 1ms},
      {"s sec secs second seconds", 1s},
      {"m min mins minute minutes", 1min},
      {"h hr hrs hour hours", 1h},
      {"d day days", 24h},
  }};
  for (const auto& [spellings, length] : units) {
    if (std::ranges::count(split(spellings, ' '), unit) > 0) return length;
  }
  return std::nullopt;
}

std::optional<Wide> milliseconds_with_units(std::string_view text) {
  Wide total = 0;
  while (!text.empty()) {
    const auto number = take_decimal(text);
    const auto unit = text.substr(0, text.find_first_of("0123456789. "));
    const auto length = length_of(unit);
    if (!number || !length) return std::nullopt;
    total += number->times(length->count());
    text = trim(text.substr(unit.size()));
  }
  return total;
}

std::optional<Wide> milliseconds_as_slurm_writes(std::string_view text) {
  constexpr std::array<Duration, 4> lengths{24h, 1h, 1min, 1s};
  const auto colons = std::ranges::count(text, ':');
  if (colons > 2) return std::nullopt;
  const bool has_days = text.find('-') != std::string_view::npos;
  Wide total = 0;
  for (auto field = has_days ? 0 : 3 - static_cast<std::size_t>(colons);; ++field) {
    const auto end = text.find(field == 0 ? '-' : ':');
    const auto value = parse_integer<std::uint32_t>(text.substr(0, end));
    if (!value) return std::nullopt;
    total += Wide{*value} * lengths.at(field).count();
    if (end == std::string_view::npos) return total;
    text.remove_prefix(end + 1);
  }
}

std::string decimal_text(std::int64_t count, std::int64_t scale, int decimals) {
  auto text = fmt::format("{}{}.{:0{}}", count < 0 ? "-" : "", std::abs(count / scale),
                          std::abs(count % scale), decimals);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string thousandths_text(std::int64_t thousandths) {
  return decimal_text(thousandths, 1000, 3);
}

}  // namespace

Result<Bytes> parse_size(std::string_view text) {
  const auto lower = lowercase(trim(text));
  std::string_view unit = lower;
  const auto number = take_decimal(unit);
  if (number && unit.empty()) {
    return fail(Code::invalid_argument,
                "\"{0}\" has no unit.\nWrite it with one: {0}GiB or {0}MiB.", lower);
  }
  const auto unit_size = number ? bytes_in(unit) : std::nullopt;
  if (!number || !unit_size) {
    return fail(Code::invalid_argument,
                "\"{}\" is not a size.\nWrite a number and a unit, such as 10GiB, 1.5G or 512MiB.",
                printable(text));
  }
  const Wide bytes = number->times(*unit_size);
  if (bytes > largest_size.count) {
    return fail(Code::invalid_argument, "\"{}\" is larger than any machine.\nCheck the unit.",
                trim(text));
  }
  return Bytes{static_cast<std::int64_t>(bytes)};
}

Result<Duration> parse_duration(std::string_view text) {
  const auto lower = lowercase(trim(text));
  if (parse_integer<std::uint64_t>(lower)) {
    return fail(Code::invalid_argument,
                "\"{0}\" has no unit.\nWrite it with one: {0}s, {0}m or {0}h.", lower);
  }
  const bool slurm = lower.find_first_of(":-") != std::string::npos;
  const auto total = slurm ? milliseconds_as_slurm_writes(lower) : milliseconds_with_units(lower);
  if (!total || lower.empty()) {
    return fail(Code::invalid_argument,
                "\"{}\" is not a duration.\nWrite it like 90s, 1h30m, 2d or 01:30:00.",
                printable(text));
  }
  if (*total > longest_duration.count()) {
    return fail(Code::invalid_argument, "\"{}\" is longer than ten years.\nCheck the unit.",
                printable(text));
  }
  return Duration(static_cast<std::int64_t>(*total));
}

Result<std::int64_t> parse_thousandths(std::string_view text) {
  auto rest = trim(text);
  const auto number = take_decimal(rest);
  if (!number || !rest.empty() || number->digits * 1000 % number->scale != 0 ||
      number->times(1000) > most_thousandths) {
    return fail(Code::invalid_argument,
                "\"{}\" is not an amount.\nWrite a number from 0 to 1000000 with at most three "
                "decimals, such as 2 or 0.25.",
                printable(text));
  }
  return static_cast<std::int64_t>(number->times(1000));
}

Result<Credits> parse_credits(std::string_view text) {
  constexpr auto one = credits(1).count;
  auto rest = trim(text);
  const auto number = take_decimal(rest);
  if (!number || !rest.empty() || number->digits * one % number->scale != 0 ||
      number->times(one) > credits(1'000'000'000'000).count) {
    return fail(
        Code::invalid_argument,
        "\"{}\" is not an amount of credits.\nWrite a number from 0 to a million million with no "
        "commas and at most six "
        "decimals, such as 500 or 2.5.",
        printable(text));
  }
  return Credits{static_cast<std::int64_t>(number->times(one))};
}

std::string to_text(Credits amount) {
  return decimal_text(amount.count, credits(1).count, 6);
}

std::string to_text(GpuTime time) {
  constexpr std::int64_t million = 1'000'000;
  constexpr auto millionth = gpu_hour.count / million;
  return decimal_text((time.count + millionth / 2) / millionth, million, 6);
}

std::string to_text(Bytes bytes) {
  // Rounded down, so that a size which a message offers can really be asked for.
  if (bytes >= gib(1)) return thousandths_text(bytes.count * 10 / gib(1).count * 100) + " GiB";
  if (bytes >= mib(1) || bytes == Bytes{}) return fmt::format("{} MiB", in_mib(bytes));
  return counted(static_cast<std::size_t>(bytes.count), "byte");
}

std::string to_text(MilliGpus amount) {
  return thousandths_text(amount.count);
}

std::string to_text(MilliCpus amount) {
  return thousandths_text(amount.count);
}

std::string to_text(Duration duration) {
  if (duration < 1s && duration > 0s) return fmt::format("{}ms", duration.count());
  constexpr std::array<std::pair<Duration, char>, 4> units{
      {{24h, 'd'}, {1h, 'h'}, {1min, 'm'}, {1s, 's'}}};
  std::string text;
  for (const auto& [length, letter] : units) {
    if (duration >= length) text += fmt::format("{}{}", duration / length, letter);
    duration %= length;
  }
  return text.empty() ? "0s" : text;
}

std::string to_text(Time time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

}  // namespace tranche

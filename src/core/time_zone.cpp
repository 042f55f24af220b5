#include "core/time_zone.h"

#include "core/calendar.h"
#include "core/text.h"

namespace tranche {
namespace {

std::string name_of_offset(std::chrono::minutes offset) {
  const auto minutes = std::abs(offset.count());
  return minutes == 0 ? "UTC"
                      : fmt::format("UTC{}{:02}:{:02}", offset.count() < 0 ? '-' : '+',
                                    minutes / 60, minutes % 60);
}

}  // namespace

std::optional<TimeZone> TimeZone::fixed(std::string_view text) {
  auto rest = lowercase(text);
  if (rest == "z" || rest == "utc" || rest == "gmt") return TimeZone{};
  if (rest.starts_with("utc") || rest.starts_with("gmt")) rest.erase(0, 3);
  if (!rest.starts_with('+') && !rest.starts_with('-')) return std::nullopt;
  std::erase(rest, ':');
  const auto number = parse_integer<std::uint16_t>(std::string_view(rest).substr(1));
  if (!number) return std::nullopt;
  const int hours = rest.size() > 3 ? *number / 100 : *number;
  const int minutes = rest.size() > 3 ? *number % 100 : 0;
  if (hours > 14 || minutes > 59) return std::nullopt;
  const std::chrono::minutes offset((rest.front() == '-' ? -1 : 1) * (hours * 60 + minutes));
  return TimeZone{name_of_offset(offset),
                  [offset](Time time) { return LocalTime(time.time_since_epoch() + offset); },
                  [offset](LocalTime local) { return Time(local.time_since_epoch() - offset); }};
}

std::string to_text(LocalTime local) {
  const auto day = std::chrono::floor<std::chrono::days>(local);
  const std::chrono::hh_mm_ss clock(local - day);
  const auto seconds = clock.seconds().count();
  return fmt::format("{} {:02}:{:02}{}", to_text(day), clock.hours().count(),
                     clock.minutes().count(), seconds == 0 ? "" : fmt::format(":{:02}", seconds));
}

std::string to_text(Time time, const TimeZone& zone) {
  const auto local = zone.local_of(time);
  const auto offset = local.time_since_epoch() - time.time_since_epoch();
  return to_text(local) + ' ' +
         (zone.name.empty() ? name_of_offset(std::chrono::round<std::chrono::minutes>(offset))
                            : zone.name);
}

}  // namespace tranche

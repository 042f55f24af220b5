#include "config/time_zone.h"

#include <absl/time/time.h>

#include "core/text.h"
#include "os/files.h"

namespace tranche {
namespace {

constexpr absl::CivilSecond epoch(1970, 1, 1);

TimeZone rules_of(absl::TimeZone zone, std::string name) {
  return {std::move(name),
          [zone](Time time) {
            const auto since = time.time_since_epoch();
            const auto civil = absl::ToCivilSecond(absl::FromUnixMillis(since.count()), zone);
            return LocalTime(std::chrono::seconds(civil - epoch) + since -
                             std::chrono::floor<std::chrono::seconds>(since));
          },
          [zone](LocalTime local) {
            const auto since = local.time_since_epoch();
            const auto seconds = std::chrono::floor<std::chrono::seconds>(since);
            return Time(Duration(absl::ToUnixMillis(zone.At(epoch + seconds.count()).pre))) +
                   (since - seconds);
          }};
}

/// Users name zones too, and the library would take any path.
std::optional<TimeZone> find_zone(const std::string& name) {
  absl::TimeZone loaded;
  if (name.starts_with('/') ||
      lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/_+-") !=
          std::string::npos ||
      !absl::LoadTimeZone(name, &loaded))
    return std::nullopt;
  return rules_of(loaded, name);
}

}  // namespace

std::optional<Calendar> calendar_of(const std::string& zone) {
  auto found = find_zone(zone);
  return found ? std::optional(Calendar{std::move(*found), find_zone}) : std::nullopt;
}

Calendar local_calendar() {
  constexpr std::string_view database = "/zoneinfo/";
  const auto zone = absl::LocalTimeZone();
  auto name = zone.name();
  if (name.starts_with('/')) {
    std::error_code no_link;
    const std::string file = read_symlink(os::Path(name), no_link);
    const auto place = file.find(database);
    name = place == std::string::npos ? "" : file.substr(place + database.size());
  }
  return {rules_of(zone, name == "Etc/UTC" ? "UTC" : name), find_zone};
}

}  // namespace tranche

#include "config/time_zone.h"

#include <absl/time/time.h>

namespace tranche {

namespace {

constexpr absl::CivilDay epoch(1970, 1, 1);

Calendar calendar_in(absl::TimeZone zone) {
  return {[zone](Time time) {
            const auto day =
                absl::ToCivilDay(absl::FromUnixMillis(time.time_since_epoch().count()), zone);
            return Day(std::chrono::days(day - epoch));
          },
          [zone](Day day) {
            const auto start = absl::FromCivil(epoch + day.time_since_epoch().count(), zone);
            return Time(Duration(absl::ToUnixMillis(start)));
          }};
}

}  // namespace

std::optional<Calendar> calendar_of(const std::string& zone) {
  absl::TimeZone loaded;
  return absl::LoadTimeZone(zone, &loaded) ? std::optional(calendar_in(loaded)) : std::nullopt;
}

Calendar local_calendar() {
  return calendar_in(absl::LocalTimeZone());
}

}  // namespace tranche

#include "os/clock.h"

#include <ctime>

#include "os/files.h"

namespace tranche::os {

bool is_time_zone(const std::string& name) {
  return name == "UTC" || read_file("/usr/share/zoneinfo/" + name).value_or("").starts_with("TZif");
}

Calendar adopt_time_zone(const std::optional<std::string>& name) {
  if (name) setenv("TZ", name->c_str(), 1);
  tzset();
  return {[](Time time) {
    const std::time_t seconds =
        std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
    std::tm parts{};
    localtime_r(&seconds, &parts);
    return day_in_utc(time + std::chrono::seconds(parts.tm_gmtoff));
  }};
}

std::chrono::microseconds cpu_time_of_thread() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::microseconds(used.tv_nsec / 1000);
}

}  // namespace tranche::os

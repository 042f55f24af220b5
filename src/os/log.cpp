#include "os/log.h"

#include <algorithm>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "core/text.h"

namespace tranche::log {

void write(Level level, std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("tranche", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%d %H:%M:%S.%e %-7l %v");
    return made;
  }();
  std::string line(message);
  std::ranges::replace(line, '\n', ' ');
  logger.log(level == Level::info ? spdlog::level::info : spdlog::level::warn, printable(line));
}

}  // namespace tranche::log

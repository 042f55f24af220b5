#pragma once

// The server's log, on standard error. Control characters are spelled out, so that users' text
// cannot forge a line.

#include <cstdint>
#include <string_view>

#include <fmt/core.h>

namespace tranche::log {

enum class Level : std::uint8_t { info, warning };

void write(Level level, std::string_view message);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tranche::log

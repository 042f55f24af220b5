#include "core/text.h"

#include <algorithm>

#include <fmt/core.h>

namespace tranche {

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string letters_of(std::string_view text) {
  auto letters = lowercase(text);
  std::erase_if(letters, [](unsigned char c) { return std::isalnum(c) == 0; });
  return letters;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const auto length = std::min(text.find(separator), text.size());
    if (length > 0) pieces.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const auto& part : parts) {
    if (&part != &parts.front()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string printable(std::string_view text) {
  const auto byte_at = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = byte_at(i);
    // U+0080 to U+009F are the single-character forms of ESC sequences.
    const bool c1_control = byte == 0xC2 && byte_at(i + 1) >= 0x80 && byte_at(i + 1) <= 0x9F;
    // U+2028 to U+202E break lines or reorder what follows, and so do U+2066 to U+2069.
    const auto point = byte == 0xE2 && (byte_at(i + 1) & 0xFEU) == 0x80 && byte_at(i + 2) >= 0x80
                           ? 0x2000U | (byte_at(i + 1) & 1U) << 6U | (byte_at(i + 2) & 0x3FU)
                           : 0U;
    if ((point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069)) {
      shown += fmt::format("\\u{:04x}", point);
      i += 2;
    } else if (c1_control) {
      shown += fmt::format("\\u{:04x}", byte_at(++i));
    } else if (byte == '\n') {
      shown += "\\n";
    } else if (byte < 0x20 || byte == 0x7F) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string shortened(std::string_view text, std::size_t length, std::string_view mark) {
  if (text.size() <= length) return std::string(text);
  while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80) --length;
  return fmt::format("{}{}", text.substr(0, length), mark);
}

std::size_t characters_in(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tranche

#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tranche {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
/// Its letters and digits, in lower case, so that "deep-learning" and "Deep Learning" are one.
std::string letters_of(std::string_view text);

/// The pieces between separators, without the empty ones. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// `text` with control characters spelled out, so that it cannot drive a terminal or reorder what
/// that shows.
std::string printable(std::string_view text);

/// At most `length` bytes of it, in whole characters, and `mark` if that is not all.
std::string shortened(std::string_view text, std::size_t length, std::string_view mark);

/// Of UTF-8, where one may take several bytes.
std::size_t characters_in(std::string_view text);

/// "1 card", "2 cards".
std::string counted(std::size_t count, std::string_view noun);

/// The number that is all of `text`.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace tranche

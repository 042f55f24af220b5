#pragma once

// A record is NUL-ended `key=value` fields, since arguments and variables are bytes and need not be
// UTF-8. Readers skip unknown keys, so that a job queued by one release starts under the next.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "core/text.h"
#include "model/jobs/stream_shape.h"

namespace tranche::launch {

template <typename Value>
void put(std::string& bytes, std::string_view key, const Value& value) {
  bytes += fmt::format("{}={}", key, value);
  bytes += '\0';
}

template <typename Value>
void put_each(std::string& bytes, std::string_view key, const std::vector<Value>& values) {
  for (const auto& value : values) put(bytes, key, value);
}

inline std::pair<std::string_view, std::string_view> key_and_value(std::string_view field) {
  const auto key = field.substr(0, field.find('='));
  return {key, field.substr(std::min(key.size() + 1, field.size()))};
}

/// The number in that place of a list such as "7 1024 4096", or 0.
template <typename Integer>
Integer number_in(std::string_view list, std::size_t place = 0) {
  const auto numbers = split(list, ' ');
  return place < numbers.size() ? parse_integer<Integer>(numbers[place]).value_or(0) : 0;
}

inline void put_shape(std::string& bytes, const StreamShape& shape) {
  put(bytes, "size", fmt::format("{} {}", shape.rows, shape.columns));
  put(bytes, "term", shape.term);
  if (shape.interactive) put(bytes, "interactive", 1);
  if (shape.output_is_terminal) put(bytes, "output-is-terminal", 1);
  if (shape.errors_are_terminal) put(bytes, "errors-are-terminal", 1);
  if (shape.merged) put(bytes, "merged", 1);
}

/// Absent if the record has no `size`.
inline std::optional<StreamShape> shape_in(std::string_view bytes) {
  StreamShape shape;
  bool has_size = false;
  for (const auto field : split(bytes, '\0')) {
    const auto [key, value] = key_and_value(field);
    if (key == "size") {
      has_size = true;
      shape.rows = number_in<int>(value);
      shape.columns = number_in<int>(value, 1);
    }
    if (key == "term") shape.term = value;
    shape.interactive |= key == "interactive";
    shape.output_is_terminal |= key == "output-is-terminal";
    shape.errors_are_terminal |= key == "errors-are-terminal";
    shape.merged |= key == "merged";
  }
  return has_size ? std::optional(shape) : std::nullopt;
}

}  // namespace tranche::launch

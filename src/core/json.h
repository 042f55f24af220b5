#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "core/json_fwd.h"
#include "core/result.h"

namespace tranche {

/// Bytes that are not UTF-8, as a process's name may be, become U+FFFD.
std::string to_text(const Json& json, int indent = -1);

/// Discarded if the text is not JSON.
Json parse_json(std::string_view text);

inline constexpr int deepest_nesting = 16;

/// The same, and also if it is nested deeper than `deepest`. For text from outside.
Json parse_shallow_json(std::string_view text, int deepest = deepest_nesting);

/// An error as the API and `--json` both give it.
Json error_document(const Error& error);

/// Null if there is nothing under that key. Null can be looped over, as an empty list.
const Json& at(const Json& object, std::string_view key);

template <typename... Keys>
const Json& at(const Json& object, std::string_view key, std::string_view next,
               const Keys&... rest) {
  return at(at(object, key), next, rest...);
}

/// Absent if the object lacks the key or has null there. Throws if the value has another type.
template <typename Value>
std::optional<Value> optional_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return found->get<Value>();
}

/// `convert` of the value, or null.
template <typename Value, typename Convert = std::identity>
Json or_null(const std::optional<Value>& value, Convert convert = {}) {
  return value ? Json(std::invoke(convert, *value)) : Json();
}

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace tranche

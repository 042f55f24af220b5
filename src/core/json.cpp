#include "core/json.h"

namespace tranche {

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
  return Json::parse(text, nullptr, false);
}

Json parse_shallow_json(std::string_view text, int deepest) {
  // The parser's own callback could do this, but takes time that grows as the square of a list.
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_quoted && c == '\\') ++at;
    is_quoted = is_quoted != (c == '"');
    if (is_quoted) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > deepest) return Json::value_t::discarded;
  }
  return parse_json(text);
}

const Json& at(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

Json error_document(const Error& error) {
  return {{"error", {{"code", name_of(error.code)}, {"message", error.message}}}};
}

}  // namespace tranche

#include "core/json.h"

namespace tranche {

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
  return Json::parse(text, nullptr, false);
}

Json parse_shallow_json(std::string_view text, int deepest) {
  bool too_deep = false;
  const auto keep = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > deepest;
    return !too_deep;
  };
  auto json = Json::parse(text, keep, false);
  if (too_deep) json = Json::value_t::discarded;
  return json;
}

Json error_document(const Error& error) {
  return {{"error", {{"code", name_of(error.code)}, {"message", error.message}}}};
}

}  // namespace tranche

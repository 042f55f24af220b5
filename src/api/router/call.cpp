#include "api/router/call.h"

#include "core/text.h"

namespace tranche::api {

std::optional<std::string> Call::parameter(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? std::nullopt : std::optional(found->second);
}

Result<std::optional<std::int64_t>> Call::number(const std::string& name) const {
  const auto text = parameter(name);
  if (!text) return std::nullopt;
  const auto value = parse_integer<std::int64_t>(*text);
  if (value && *value >= 0) return value;
  return fail(Code::invalid_argument, "{}: \"{}\" is not a count.\nWrite a whole number from 0 up.",
              name, printable(*text));
}

http::Response json_response(const Json& body, unsigned status) {
  return {status, to_text(body)};
}

void JsonList::push_back(const Json& element) {
  text_ += (text_.empty() ? '[' : ',') + to_text(element);
}

http::Response JsonList::response() && {
  text_ += text_.empty() ? "[]" : "]";
  return {200, std::move(text_)};
}

http::Response upgrade_to(os::Fd stream) {
  return {.stream = std::make_shared<os::Fd>(std::move(stream))};
}

Result<> check_is_upgrade(const Call& call) {
  if (call.request.headers.contains("upgrade")) return {};
  return fail(Code::invalid_argument,
              "this is a WebSocket.\nOpen it as one, with Upgrade: websocket.");
}

}  // namespace tranche::api

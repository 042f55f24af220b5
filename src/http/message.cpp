#include "http/message.h"

#include <strings.h>

#include "core/json.h"
#include "core/text.h"

namespace tranche::http {
namespace {

unsigned status_of(Code code) {
  switch (code) {
    case Code::invalid_argument:
      return 400;
    case Code::unauthenticated:
      return 401;
    case Code::permission_denied:
      return 403;
    case Code::not_found:
      return 404;
    case Code::invalid_state:
    case Code::quota_exceeded:
    case Code::insufficient_capacity:
    case Code::insufficient_credits:
    case Code::vm_specs_mismatch:
    case Code::resize_not_supported:
    case Code::ambiguous_name:
      return 409;
    case Code::too_large:
      return 413;
    case Code::rate_limited:
      return 429;
    case Code::unavailable:
      return 503;
    case Code::internal:
      break;
  }
  return 500;
}

}  // namespace

bool IgnoringCase::operator()(const std::string& one, const std::string& other) const {
  return strcasecmp(one.c_str(), other.c_str()) < 0;
}

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::vector<std::string> Request::cookies(std::string_view name) const {
  const auto all = header("cookie");
  const auto prefix = fmt::format("{}=", name);
  std::vector<std::string> values;
  for (const auto cookie : split(all, ';')) {
    if (trim(cookie).starts_with(prefix)) values.emplace_back(trim(cookie).substr(prefix.size()));
  }
  return values;
}

Response response_for(const Error& error) {
  auto document = error_document(error);
  if (!error.field.empty()) document["error"]["field"] = error.field;
  Response response{status_of(error.code), to_text(document)};
  if (error.code == Code::unauthenticated) response.headers["WWW-Authenticate"] = "Bearer";
  if (error.code == Code::rate_limited) response.headers["Retry-After"] = "1";
  return response;
}

std::optional<Error> error_in(const Response& response) {
  if (response.status / 100 == 2) return std::nullopt;
  auto body = parse_json(response.body);
  if (body.contains("error") && body["error"].is_object()) {
    return Error{code_named(body["error"].value("code", "")), body["error"].value("message", "")};
  }
  return Error{Code::unavailable,
               fmt::format("the answer was HTTP status {}, and not from Tranche.\nCheck --server "
                           "or TRANCHE_SERVER.",
                           response.status)};
}

}  // namespace tranche::http

#include "cli/session.h"

#include <sys/socket.h>

#include <algorithm>

#include "cli/print.h"
#include "core/text.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "server/state_folder.h"

namespace tranche::cli {
namespace {

/// The first that answers; else one that a server left behind, for the message.
os::Path local_socket() {
  const auto sockets = server::usual_sockets();
  auto found = std::ranges::find_if(
      sockets, [](const os::Path& path) { return os::connect_to(path, SOCK_STREAM).has_value(); });
  if (found == sockets.end()) found = std::ranges::find_if(sockets, os::is_present);
  return found == sockets.end() ? sockets.front() : *found;
}

}  // namespace

Result<Session> Session::open(const Common& common) {
  Session session;
  session.json_ = common.json;
  session.token_ = trim(os::environment_variable("TRANCHE_TOKEN"));
  if (printable(session.token_) != session.token_) {
    return fail(Code::invalid_argument,
                "TRANCHE_TOKEN has a control character in it.\nSet it to the token alone.");
  }
  const auto named =
      common.server.empty() ? os::environment_variable("TRANCHE_SERVER") : common.server;
  session.address_ =
      named.empty() ? http::Address{local_socket()} : TRY(http::Address::parse(named));
  return session;
}

http::Request Session::request_for(const char* method, const http::Target& target,
                                   std::string body) const {
  return {.method = method,
          .target = "/v1" + target.encoded(),
          .body = std::move(body),
          .authorization = token_.empty() || is_local() ? "" : "Bearer " + token_};
}

Result<std::optional<http::Response>> Session::send(const char* method, const http::Target& target,
                                                    const Json& body,
                                                    const http::Patience& patience) {
  const auto request = request_for(method, target, body.is_null() ? "" : to_text(body));
  if (request.body.size() > http::largest_request_body) {
    return fail(Code::too_large, "the request is over 1 MiB.\nPut a long command in a script.");
  }
  return heed(http::exchange(address_, request, patience));
}

Result<> Session::put(const http::Target& target, std::string bytes) {
  auto request = request_for("PUT", target, std::move(bytes));
  request.headers["content-type"] = "application/octet-stream";
  TRY(heed(http::exchange(address_, request, {})));
  return {};
}

Result<os::Fd> Session::open_stream(const http::Target& target) {
  const auto response = TRY(heed(http::open_stream(address_, request_for("GET", target, ""))));
  if (response && response->stream) return std::move(*response->stream);
  return fail(
      Code::unavailable,
      "what answers at {} does not pass WebSockets on.\nCheck --server, or the proxy before it.",
      address_.text());
}

Result<std::optional<http::Response>> Session::heed(
    Result<std::optional<http::Response>> response) {
  lost_contact_ = !response && response.error().code == Code::unavailable;
  if (!response) {
    return fail(response.error().code, "cannot reach a server at {}: {}{}", address_.text(),
                response.error().message,
                lost_contact_ ? ".\nStart one (sudo tranche serve, or with --demo), or name it "
                                "with --server or TRANCHE_SERVER."
                              : "");
  }
  if (const auto& answer = *response; answer && !answer->stream) {
    if (const auto error = http::error_in(*answer)) return Failure(*error);
    simulated_ = answer->headers.contains("Tranche-Simulated");
  }
  return response;
}

Result<Json> Session::call(const char* method, const http::Target& target, const Json& body) {
  auto value = parse_json(TRY(send(method, target, body, {})).value_or(http::Response{}).body);
  if (!value.is_discarded()) return value;
  return fail(Code::unavailable,
              "what answers at {} is not Tranche.\nCheck --server or TRANCHE_SERVER.",
              address_.text());
}

void Session::present(const Json& value, std::string (*describe)(const Json&)) const {
  if (json_) {
    print_json(value);
  } else {
    print(describe(value) + (simulated_ ? "\nThe cards are simulated.\n" : ""));
  }
}

}  // namespace tranche::cli

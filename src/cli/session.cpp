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

Result<std::optional<http::Response>> Session::send(const char* method, const http::Target& target,
                                                    const Json& body,
                                                    const http::Patience& patience) {
  const http::Request request{
      .method = method,
      .target = "/v1" + target.encoded(),
      .body = body.is_null() ? "" : to_text(body),
      .authorization = token_.empty() || is_local() ? "" : "Bearer " + token_};
  if (request.body.size() > http::largest_request_body) {
    return fail(Code::too_large, "the request is over 1 MiB.\nPut a long command in a script.");
  }
  auto response = http::exchange(address_, request, patience);
  lost_contact_ = !response && response.error().code == Code::unavailable;
  if (!response) {
    return fail(response.error().code, "cannot reach a server at {}: {}{}", address_.text(),
                response.error().message,
                lost_contact_ ? ".\nStart one (sudo tranche serve, or with --demo), or name it "
                                "with --server or TRANCHE_SERVER."
                              : "");
  }
  if (const auto& answer = *response) {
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

#include "client/client.h"

#include <sys/socket.h>

#include <algorithm>

#include "client/logins.h"
#include "core/text.h"
#include "launch/state_folder.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/secrets.h"
#include "os/unix_socket.h"

namespace tranche::client {
namespace {

/// For a request that is sent again, with the same key, since its answer was lost.
constexpr std::chrono::milliseconds between_tries{200};
constexpr std::chrono::seconds longest_doubt{10};

Duration pause_asked_in(const http::Response& answer) {
  const auto asked = answer.headers.find("Retry-After");
  if (asked == answer.headers.end()) return between_tries;
  return std::chrono::seconds(parse_integer<int>(asked->second).value_or(1));
}

/// The status is 0 if there was no answer.
std::pair<unsigned, Duration> status_and_pause_of(
    const Result<std::optional<http::Response>>& response) {
  if (!response) return {0, between_tries};
  const auto& answer = *response;
  if (!answer) return {0, between_tries};
  return {answer->status, pause_asked_in(*answer)};
}

/// The first that answers; else one that a server left behind, for the message.
os::Path local_socket() {
  const auto sockets = launch::usual_sockets();
  auto found = std::ranges::find_if(
      sockets, [](const os::Path& path) { return os::connect_to(path, SOCK_STREAM).has_value(); });
  if (found == sockets.end()) found = std::ranges::find_if(sockets, os::is_present);
  return found == sockets.end() ? sockets.front() : *found;
}

}  // namespace

Result<Client> Client::open(const std::string& server) {
  Client client;

  client.token_ = trim(os::environment_variable("TRANCHE_TOKEN"));
  if (printable(client.token_) != client.token_) {
    return fail(Code::invalid_argument,
                "TRANCHE_TOKEN has a control character in it.\nSet it to the token alone.");
  }
  auto named = server.empty() ? os::environment_variable("TRANCHE_SERVER") : server;
  const auto logins = named.starts_with("unix:") ? Logins() : TRY(Logins::load());
  client.login_ = logins.find(named.empty() ? logins.current : named);
  if (!client.login_.empty()) {
    const auto& login = logins.servers.at(client.login_);
    client.address_ = TRY(http::Address::parse(login.url));
    client.address_.pinned = login.authority;
    if (client.token_.empty()) client.token_ = login.token;
    return client;
  }
  if (!logins.servers.empty() && !named.empty() && named.find(':') == std::string::npos) {
    std::vector<std::string> names;
    names.reserve(logins.servers.size());
    for (const auto& [name, login] : logins.servers) names.push_back(name);
    return fail(Code::invalid_argument, "you are logged in to no \"{}\".\nChoose from: {}",
                printable(named), join(names, ", "));
  }
  client.address_ =
      named.empty() ? http::Address{local_socket()} : TRY(http::Address::parse(named));
  return client;
}

Client Client::at(http::Address address, std::string token) {
  Client client;
  client.address_ = std::move(address);
  client.token_ = std::move(token);
  return client;
}

http::Request Client::request_for(const char* method, const http::Target& target,
                                  std::string body) const {
  return {.method = method,
          .target = "/v1" + target.encoded(),
          .body = std::move(body),
          .authorization = token_.empty() || is_local() ? "" : "Bearer " + token_};
}

Result<std::optional<http::Response>> Client::send(const char* method, const http::Target& target,
                                                   const Json& body,
                                                   const http::RequestLimits& limits) {
  auto request = request_for(method, target, body.is_null() ? "" : to_text(body));
  if (request.body.size() > http::largest_request_body) {
    return fail(Code::too_large, "the request is over 1 MiB.\nPut a long command in a script.");
  }
  if (request.method != "GET") request.headers["idempotency-key"] = os::random_hex(16);
  return exchange(request, limits);
}

Result<std::optional<http::Response>> Client::send_once(const http::Request& request,
                                                        const http::RequestLimits& limits) {
  // On the socket a connection costs nothing to make, and counts against its user while it lasts.
  if (is_local()) return http::exchange(address_, request, limits);
  if (!kept_.connection) kept_.connection.emplace(address_);
  return http::exchange(*kept_.connection, request, limits);
}

Result<std::optional<http::Response>> Client::exchange(const http::Request& request,
                                                       http::RequestLimits limits) {
  bool was_sent = false;
  limits.was_sent = &was_sent;
  std::optional<Duration> give_up_at;
  for (bool is_in_doubt = false;;) {
    auto response = send_once(request, limits);
    const auto [status, pause] = status_and_pause_of(response);
    if (status == 429) {
      if (pause >= limits.longest) return heed(std::move(response));
    } else {
      // A proxy gives these for an answer that it lost, and a server that is starting gives 503.
      const bool is_lost = response
                               ? status == 502 || status == 504 || (is_in_doubt && status == 503)
                               : was_sent && response.error().code == Code::unavailable;
      is_in_doubt = is_lost && request.method != "GET";
      if (!is_in_doubt) return heed(std::move(response));
      give_up_at =
          give_up_at.value_or(os::uptime() + std::min<Duration>(limits.longest, longest_doubt));
      if (os::uptime() >= *give_up_at) break;
    }
    if (os::is_readable(limits.interrupt, pause)) return std::nullopt;
  }
  lost_contact_ = true;
  return fail(Code::unavailable,
              "the server at {} went away before it answered, so this may have been done.\nLook "
              "before you ask again, as with: tranche ps --all",
              address_.text());
}

Result<Json> Client::upload(const char* method, const http::Target& target, std::string bytes) {
  auto request = request_for(method, target, std::move(bytes));
  request.headers["content-type"] = "application/octet-stream";
  if (request.method == "POST") request.headers["idempotency-key"] = os::random_hex(16);
  return parse_json(TRY(exchange(request, {})).value_or(http::Response{}).body);
}

Result<os::Fd> Client::open_stream(const http::Target& target, const http::RequestLimits& limits) {
  const auto request = request_for("GET", target, "");
  auto opened = http::open_stream(address_, request, limits);
  for (; opened && opened->status == 429; opened = http::open_stream(address_, request, limits))
    os::is_readable(-1, pause_asked_in(*opened));
  const auto response = TRY(heed(std::move(opened)));
  if (response && response->stream) return std::move(*response->stream);
  return fail(
      Code::unavailable,
      "what answers at {} does not pass WebSockets on.\nCheck --server, or the proxy before it.",
      address_.text());
}

Result<std::optional<http::Response>> Client::heed(Result<std::optional<http::Response>> response) {
  lost_contact_ = !response && response.error().code == Code::unavailable;
  if (!response) {
    const auto* advice = login_.empty()
                             ? ".\nStart one (sudo tranche serve, or with --demo), name it with "
                               "--server or TRANCHE_SERVER, or run `tranche login URL`."
                             : ".\nCheck your network, or name another with --server.";
    return fail(response.error().code, "cannot reach a server at {}: {}{}", address_.text(),
                response.error().message, lost_contact_ ? advice : "");
  }
  if (const auto& answer = *response; answer && !answer->stream) {
    if (auto error = http::error_in(*answer)) {
      if (error->code == Code::unauthenticated && !login_.empty()) {
        error->message = fmt::format("{}\nLog in again: tranche login {}",
                                     error->message.substr(0, error->message.find('\n')), login_);
      }
      return Failure(*error);
    }
    simulated_ = answer->headers.contains("Tranche-Simulated");
  }
  return response;
}

Result<Json> Client::call(const char* method, const http::Target& target, const Json& body) {
  auto value = parse_json(TRY(send(method, target, body, {})).value_or(http::Response{}).body);
  if (!value.is_discarded()) return value;
  return fail(Code::unavailable,
              "what answers at {} is not Tranche.\nCheck --server or TRANCHE_SERVER.",
              address_.text());
}

}  // namespace tranche::client

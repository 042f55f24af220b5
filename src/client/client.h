#pragma once

#include <optional>
#include <string>

#include "core/json.h"
#include "http/client.h"

namespace tranche::client {

/// A line to the server's API, for any door that is a program of its own. One thread uses it at a
/// time, and a copy has a connection of its own.
class Client {
 public:
  /// `server` is an address or a login's name. With none it takes TRANCHE_SERVER's, or else the
  /// latest login's, or else this machine's. TRANCHE_TOKEN wins over a login's token.
  static Result<Client> open(const std::string& server);
  static Client at(http::Address address, std::string token);

  /// `body` is sent unless it is null.
  Result<Json> call(const char* method, const http::Target& target, const Json& body = {});
  Result<Json> get(const http::Target& target) { return call("GET", target); }

  /// A successful response, or nothing if it was interrupted.
  Result<std::optional<http::Response>> send(const char* method, const http::Target& target,
                                             const Json& body, const http::RequestLimits& limits);

  /// `bytes` are the body.
  Result<Json> upload(const char* method, const http::Target& target, std::string bytes);
  /// A socket that leads to one of the API's WebSockets.
  Result<os::Fd> open_stream(const http::Target& target, const http::RequestLimits& limits = {});
  /// After the network has dropped, when the kept connection would only time out.
  void hang_up() { kept_.connection.reset(); }

  [[nodiscard]] std::string address() const { return address_.text(); }
  /// The name of the login that it uses. May be empty.
  [[nodiscard]] const std::string& login() const { return login_; }
  /// What `open` takes to reach the same server as the same user.
  [[nodiscard]] std::string name() const { return login_.empty() ? address() : login_; }
  [[nodiscard]] bool is_local() const { return !address_.socket.empty(); }

  /// As the last response had it.
  [[nodiscard]] bool simulated() const { return simulated_; }
  /// Whether the last failure was in reaching the server, and not its answer.
  [[nodiscard]] bool lost_contact() const { return lost_contact_; }

 private:
  [[nodiscard]] http::Request request_for(const char* method, const http::Target& target,
                                          std::string body) const;
  Result<std::optional<http::Response>> send_once(const http::Request& request,
                                                  const http::RequestLimits& limits);
  /// It obeys a server that asks it to slow down, and repeats a change whose answer was lost.
  Result<std::optional<http::Response>> exchange(const http::Request& request,
                                                 http::RequestLimits limits);
  /// Turns a refusal into a failure, and notes what the response says of the server.
  Result<std::optional<http::Response>> heed(Result<std::optional<http::Response>> response);

  struct Kept {
    std::optional<http::Connection> connection;

    Kept() = default;
    Kept(const Kept& /*other*/) {}
    Kept(Kept&&) = default;
    Kept& operator=(const Kept&) = delete;
    ~Kept() = default;
  };

  http::Address address_;
  std::string token_;
  std::string login_;
  Kept kept_;

  bool simulated_ = false;
  bool lost_contact_ = false;
};

}  // namespace tranche::client

#pragma once

#include <optional>
#include <string>

#include "core/json.h"
#include "http/client.h"

namespace tranche::client {

/// A line to the server's API, for any door that is a program of its own.
class Client {
 public:
  /// With no `server` it takes TRANCHE_SERVER's, or else this machine's.
  static Result<Client> open(const std::string& server);

  /// `body` is sent unless it is null.
  Result<Json> call(const char* method, const http::Target& target, const Json& body = {});
  Result<Json> get(const http::Target& target) { return call("GET", target); }

  /// A successful response, or nothing if it was interrupted.
  Result<std::optional<http::Response>> send(const char* method, const http::Target& target,
                                             const Json& body, const http::RequestLimits& limits);

  /// `bytes` are the body.
  Result<> put(const http::Target& target, std::string bytes);
  /// A socket that leads to one of the API's WebSockets.
  Result<os::Fd> open_stream(const http::Target& target);

  [[nodiscard]] std::string address() const { return address_.text(); }
  [[nodiscard]] bool is_local() const { return !address_.socket.empty(); }

  /// As the last response had it.
  [[nodiscard]] bool simulated() const { return simulated_; }
  /// Whether the last failure was in reaching the server, and not its answer.
  [[nodiscard]] bool lost_contact() const { return lost_contact_; }

 private:
  [[nodiscard]] http::Request request_for(const char* method, const http::Target& target,
                                          std::string body) const;
  /// It obeys a server that asks it to slow down, and repeats a change whose answer was lost.
  Result<std::optional<http::Response>> exchange(const http::Request& request,
                                                 http::RequestLimits limits);
  /// Turns a refusal into a failure, and notes what the response says of the server.
  Result<std::optional<http::Response>> heed(Result<std::optional<http::Response>> response);

  http::Address address_;
  std::string token_;

  bool simulated_ = false;
  bool lost_contact_ = false;
};

}  // namespace tranche::client

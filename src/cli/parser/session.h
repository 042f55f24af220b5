#pragma once

#include <optional>
#include <string>

#include "cli/parser/commands.h"
#include "core/json.h"
#include "http/client.h"

namespace tranche::cli {

/// As a JSON object.
inline Json body_of(const Fields& fields) {
  return fields;
}

/// One command's line to the server, and the way that it prints.
class Session {
 public:
  static Result<Session> open(const Common& common);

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

  /// Prints `value` under --json. Otherwise it prints the screen that `describe` makes of it.
  void present(const Json& value, std::string (*describe)(const Json&)) const;

  [[nodiscard]] std::string address() const { return address_.text(); }
  [[nodiscard]] bool is_local() const { return !address_.socket.empty(); }
  [[nodiscard]] bool wants_json() const { return json_; }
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
  bool json_ = false;
  bool simulated_ = false;
  bool lost_contact_ = false;
};

}  // namespace tranche::cli

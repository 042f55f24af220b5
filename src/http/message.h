#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "model/people.h"
#include "os/fd.h"

namespace tranche::http {

inline constexpr std::size_t largest_request_body = std::size_t{1} << 20U;

struct Request {
  std::string method;
  /// The path and query, as sent.
  std::string target;
  std::string body;
  /// The value of the Authorization header.
  std::string authorization;
  /// The kernel's word for who is calling. Present only on the Unix socket.
  std::optional<UnixIdentity> peer;
  bool from_loopback = false;
  /// By their names in lower case: all that a server received, or more for a client to send.
  std::map<std::string, std::string> headers;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::map<std::string, std::string> headers{{"Content-Type", "application/json"}};
  /// A stream socket. If there is one, the connection becomes a WebSocket to it.
  std::shared_ptr<os::Fd> stream;
};

/// The API's form of an error, with the status that goes with its code.
Response response_for(const Error& error);

/// The reverse. Absent for a success.
std::optional<Error> error_in(const Response& response);

}  // namespace tranche::http

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/projects/people.h"
#include "os/fd.h"
#include "os/tcp_owner.h"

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
  bool over_tls = false;
  /// The caller's IP address. Empty on the Unix socket.
  std::string address;
  /// Likewise.
  os::TcpEnds ends;

  /// Empty if it is absent. `name` is in lower case.
  [[nodiscard]] std::string header(const std::string& name) const;
  /// A browser sends one for each path and domain that has a cookie of that name.
  [[nodiscard]] std::vector<std::string> cookies(std::string_view name) const;
};

/// Hands one request, whose body is still unread, to another server.
struct Relay {
  os::Fd socket;
  /// The first line and the headers that it is sent, with the empty line.
  std::string head;
  /// Turns those of its answer into what the caller is sent.
  std::function<std::string(std::string_view)> rewrite;
};

/// Orders the names of headers, whose letter case means nothing.
struct IgnoringCase {
  bool operator()(const std::string& one, const std::string& other) const;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::map<std::string, std::string, IgnoringCase> headers{{"Content-Type", "application/json"}};
  /// A stream socket. If there is one, the connection becomes a WebSocket to it.
  std::shared_ptr<os::Fd> stream;
  /// In place of all else, for a request to a host that the server relays.
  std::shared_ptr<Relay> relay;
  /// Asked every few seconds while a stream or a relay lasts, which is cut off at the first no. It
  /// must not throw.
  std::function<bool()> may_go_on;
  /// It lives as long as the stream does. May be null.
  std::shared_ptr<void> permit;
};

/// The API's form of an error, with the status that goes with its code.
Response response_for(const Error& error);

/// The reverse. Absent for a success.
std::optional<Error> error_in(const Response& response);

}  // namespace tranche::http

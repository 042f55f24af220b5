#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/quantity.h"
#include "http/message.h"
#include "http/url.h"

namespace tranche::http {

struct RequestLimits {
  Duration longest = std::chrono::seconds(90);
  /// It gives up, with no response, when this descriptor becomes readable.
  int interrupt = -1;
  /// It fails as `too_large` for a longer body.
  std::uint64_t most_bytes = std::uint64_t{2} << 30U;
  /// If this is given, it is set once any of the request has been sent.
  bool* was_sent = nullptr;
};

class Curl;

/// Requests to one server, one after another, on a connection that is kept open. It goes through no
/// proxy.
class Connection {
 public:
  /// Given the body of a successful response as it arrives. It returns whether to go on.
  using Sink = std::function<bool(std::string_view)>;

  /// `authorities` is a PEM file. If it is empty, the system's are trusted.
  Connection(Address address, std::string authorities);
  Connection(Connection&&) noexcept;
  Connection& operator=(Connection&&) noexcept;
  ~Connection();

  /// If the kept connection has been closed, the request is sent again, so it must be safe to
  /// repeat.
  Result<Response> exchange(const Request& request, const RequestLimits& limits,
                            const Sink& sink = {});

 private:
  std::unique_ptr<Curl> curl_;
};

/// One request on a connection of its own. It fails as `unavailable` where trying again may help.
/// A certificate is checked against the system's authorities, or those in SSL_CERT_FILE.
///
/// It heeds HTTPS_PROXY, http_proxy and NO_PROXY. No proxy is used for loopback, or given a token
/// in the clear.
Result<std::optional<Response>> exchange(const Address& address, const Request& request,
                                         const RequestLimits& limits);

/// Opens a WebSocket, by the same route. Unless the response is a refusal, its `stream` leads to
/// that for as long as both stay open.
Result<Response> open_stream(const Address& address, const Request& request);

}  // namespace tranche::http

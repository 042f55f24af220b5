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

/// Requests to one server, one after another, on a connection that is kept open.
class Connection {
 public:
  /// Given the body of a successful response as it arrives. It returns whether to go on.
  using Sink = std::function<bool(std::string_view)>;

  /// It goes through no proxy. `authorities` is a PEM file. If it is empty, the system's are
  /// trusted.
  Connection(Address address, std::string authorities);
  /// By the route that `exchange`, below, takes.
  explicit Connection(Address address);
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

/// The same on a connection that is kept.
Result<std::optional<Response>> exchange(Connection& connection, const Request& request,
                                         const RequestLimits& limits);

/// As a request's `sec-websocket-protocol`. Each message then begins with the number of a standard
/// stream, and the stream joins standard input and output.
inline constexpr std::string_view kubernetes_channels = "v5.channel.k8s.io";

/// Opens a WebSocket, by the same route, or with `authorities` as a Connection would. Unless the
/// response is a refusal, its `stream` leads to that for as long as both stay open.
Result<Response> open_stream(const Address& address, const Request& request,
                             const RequestLimits& limits,
                             const std::optional<std::string>& authorities = std::nullopt);

struct Certificate {
  std::string pem;
  /// SHA-256, as `openssl x509 -fingerprint -sha256` writes it.
  std::string fingerprint;
  std::string subject;
};

/// The last that the server sends, which is the nearest to its authority. Without `verifies`, it
/// may be anybody's.
Result<Certificate> top_certificate_of(const Address& address, bool verifies);

}  // namespace tranche::http

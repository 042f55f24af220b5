#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "http/message.h"
#include "http/url.h"
#include "os/files.h"

namespace tranche::http {

/// Has the response worked out on a worker's thread, and sends it. Call it once, from any thread.
using Reply = std::function<void(std::function<Response()>)>;

/// Runs on a worker's thread, so it may block briefly. To wait for long, it keeps the Reply.
using Handler = std::function<void(Request, Reply)>;

struct TlsFiles {
  os::Path certificate;
  os::Path key;
};

/// HTTP/1.1 on any number of sockets.
class Server {
 public:
  Server();
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Returns the address with the port that it got. Off loopback it refuses to go without TLS.
  Result<Address> listen_on_network(Address address, const std::optional<TlsFiles>& tls);
  /// Anywhere, with no TLS. For what takes no token and tells no secret.
  Result<Address> listen_in_the_clear(Address address);
  Result<> listen_on_socket(const os::Path& path, mode_t mode);

  /// The handler is given requests to such a host without their bodies, which may be of any length,
  /// so that it can answer with a Relay. Call it before `start`.
  void relay_if(bool (*is_relayed)(std::string_view host));

  /// Until this, callers wait.
  void start(Handler handler);
  /// Returns once no handler is running. None will run again.
  void stop();

 private:
  class Loop;

  Result<Address> listen(Address address, const std::optional<TlsFiles>& tls, bool may_be_clear);

  std::unique_ptr<Loop> loop_;
};

}  // namespace tranche::http

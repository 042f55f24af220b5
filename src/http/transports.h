#pragma once

// The transports of a connection that this program has accepted or made itself.

#include <functional>
#include <memory>

#include "http/server.h"
#include "http/stream.h"
#include "os/fd.h"

namespace boost::asio::ssl {
class context;
}

namespace tranche::http {

/// `socket` is a connected stream socket of any family.
Stream stream_on(const Executor& executor, os::Fd socket);

/// The server's side of TLS.
class TlsAcceptor {
 public:
  static Result<TlsAcceptor> load(const TlsFiles& files);

  /// `then` is called only if the handshake succeeds in that time.
  void accept(const Stream& plain, std::chrono::seconds time,
              std::function<void(Stream)> then) const;

 private:
  std::shared_ptr<asio::ssl::context> context_;
};

}  // namespace tranche::http

#include "http/transports.h"

#include <netinet/tcp.h>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

namespace tranche::http {
namespace {

class SocketTransport final : public Transport {
 public:
  SocketTransport(const Executor& executor, os::Fd socket)
      : socket_(executor, {AF_UNIX, 0}, socket.release()) {}

  void read_some(asio::mutable_buffer buffer, Done done) override {
    socket_.async_read_some(buffer, std::move(done));
  }
  void write_some(asio::const_buffer buffer, Done done) override {
    socket_.async_write_some(buffer, std::move(done));
  }
#ifdef TCP_CORK
  void cork(bool is_on) override {
    const int value = is_on ? 1 : 0;
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_CORK, &value, sizeof value);
  }
#endif
  void end_output() override { shutdown(socket_.native_handle(), SHUT_WR); }
  void close() override {
    ErrorCode ignored;
    (void)socket_.close(ignored);
  }

 private:
  asio::basic_stream_socket<asio::generic::stream_protocol, Executor> socket_;
};

/// Asio's TLS asks what it runs on for its lowest layer.
struct UnderTls : Stream {
  using lowest_layer_type = UnderTls;
  explicit UnderTls(Stream stream) : Stream(std::move(stream)) {}
  UnderTls& lowest_layer() { return *this; }
};

class TlsTransport final : public Transport {
 public:
  TlsTransport(Stream plain, asio::ssl::context& context) : tls_(std::move(plain), context) {}

  void shake_hands(std::function<void(ErrorCode)> done) {
    tls_.async_handshake(asio::ssl::stream_base::server, std::move(done));
  }

  void read_some(asio::mutable_buffer buffer, Done done) override {
    tls_.async_read_some(buffer, std::move(done));
  }
  void write_some(asio::const_buffer buffer, Done done) override {
    if (buffer.size() <= largest_record) {
      tls_.async_write_some(buffer, std::move(done));
      return;
    }
    // Each record is a write of its own, which would wake the reader.
    tls_.next_layer().cork(true);
    async_write(tls_, buffer, [this, done = std::move(done)](ErrorCode error, std::size_t count) {
      tls_.next_layer().cork(false);
      done(error, count);
    });
  }
  void end_output() override { tls_.next_layer().end_output(); }
  void close() override { tls_.next_layer().close(); }

 private:
  static constexpr std::size_t largest_record = 16'384;

  asio::ssl::stream<UnderTls> tls_;
};

}  // namespace

Stream stream_on(const Executor& executor, os::Fd socket) {
  return {executor, std::make_unique<SocketTransport>(executor, std::move(socket))};
}

Result<TlsAcceptor> TlsAcceptor::load(const TlsFiles& files) {
  TlsAcceptor acceptor;
  try {
    auto& context =
        *(acceptor.context_ = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server));
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    context.use_certificate_chain_file(files.certificate);
    context.use_private_key_file(files.key, asio::ssl::context::pem);
  } catch (const boost::system::system_error& error) {
    return fail(Code::invalid_argument,
                "cannot load the TLS certificate and key ({}).\nCheck that tls.certificate and "
                "tls.key name a matching pair of PEM files.",
                error.code().message());
  }
  return acceptor;
}

void TlsAcceptor::accept(const Stream& plain, std::chrono::seconds time,
                         std::function<void(Stream)> then) const {
  auto transport = std::make_unique<TlsTransport>(plain, *context_);
  auto& tls = *transport;
  Stream secure(plain.get_executor(), std::move(transport));
  secure.expire_after(time);
  tls.shake_hands([secure, then = std::move(then)](ErrorCode error) {
    if (!error) then(secure);
  });
}

}  // namespace tranche::http

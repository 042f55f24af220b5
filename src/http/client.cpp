#include "http/client.h"

#include <sys/socket.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>

#include "os/unix_socket.h"

namespace tranche::http {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace beast = boost::beast;
using Protocol = asio::generic::stream_protocol;

constexpr std::uint32_t largest_headers = 65536;

class Exchange {
 public:
  explicit Exchange(const Patience& patience)
      : until_(std::chrono::steady_clock::now() + patience.longest),
        interrupt_(patience.interrupt),
        most_bytes_(patience.most_bytes) {}

  Result<Response> with(const Address& address, const Request& request) {
    auto socket = TRY(connect(address, !request.authorization.empty()));
    if (!address.tls) return converse(socket, address, request);

    asio::ssl::context context(asio::ssl::context::tls_client);
    context.set_default_verify_paths();
    asio::ssl::stream<Protocol::socket> stream(std::move(socket), context);
    stream.set_verify_mode(asio::ssl::verify_peer);
    stream.set_verify_callback(asio::ssl::host_name_verification(address.host));
    SSL_ctrl(stream.native_handle(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
             const_cast<char*>(address.host.c_str()));
    stream.async_handshake(asio::ssl::stream_base::client, Done{this});
    if (const auto shaken = finish(); !shaken) {
      if (!outcome_ || outcome_->category() != asio::error::get_ssl_category()) {
        return Failure(shaken.error());
      }
      return fail(Code::invalid_argument,
                  "{}.\nCheck the host's name and that it serves TLS. For a private authority, set "
                  "SSL_CERT_FILE to its certificate.",
                  shaken.error().message);
    }
    return converse(stream, address, request);
  }

  [[nodiscard]] bool interrupted() const { return os::is_readable(interrupt_); }

 private:
  struct Done {
    Exchange* exchange;
    void operator()(beast::error_code error, auto&&... /*results*/) const {
      exchange->outcome_ = error;
    }
  };

  /// Waits for the operation that was just started.
  Result<> finish() {
    outcome_.reset();
    io_.restart();
    while (!outcome_ && std::chrono::steady_clock::now() < until_ && !interrupted()) {
      io_.run_one_for(50ms);
    }
    if (!outcome_) return fail(Code::unavailable, "it did not answer in time");
    if (*outcome_ == beast::http::error::body_limit)
      return fail(Code::too_large, "it sends far more than was asked for");
    if (*outcome_ == beast::http::error::partial_message)
      return fail(Code::unavailable, "its answer was cut short");
    if (*outcome_) return fail(Code::unavailable, "{}", outcome_->message());
    return {};
  }

  Result<Protocol::socket> connect(const Address& address, bool has_token) {
    if (!address.socket.empty()) {
      auto socket = os::connect_to(address.socket, SOCK_STREAM);
      if (!socket) return fail(Code::unavailable, "{}", std::generic_category().message(errno));
      return Protocol::socket(io_, Protocol(AF_UNIX, 0), socket->release());
    }
    beast::error_code error;
    const auto endpoints = asio::ip::tcp::resolver(io_).resolve(address.host, address.port, error);
    if (error) return fail(Code::unavailable, "{}", error.message());
    for (const auto& entry : endpoints) {
      if (address.tls || !has_token || entry.endpoint().address().is_loopback()) continue;
      return fail(Code::invalid_argument,
                  "the token would cross the network unencrypted.\nUse https://.");
    }
    asio::ip::tcp::socket socket(io_);
    asio::async_connect(socket, endpoints, Done{this});
    TRY(finish());
    return Protocol::socket(std::move(socket));
  }

  template <typename Stream>
  Result<Response> converse(Stream& stream, const Address& address, const Request& request) {
    beast::http::request<beast::http::string_body> message;
    message.method_string(request.method);
    message.target(request.target);
    message.set(beast::http::field::host, address.host.empty() ? "localhost" : address.authority());
    for (const auto& [name, value] : request.headers) message.set(name, value);
    message.set(beast::http::field::content_type, "application/json");
    if (!request.authorization.empty()) {
      message.set(beast::http::field::authorization, request.authorization);
    }
    message.keep_alive(false);
    message.body() = request.body;
    message.prepare_payload();
    beast::http::async_write(stream, message, Done{this});
    TRY(finish());

    beast::flat_buffer buffer;
    buffer.reserve(65536);
    beast::http::response_parser<beast::http::string_body> parser;
    parser.body_limit(most_bytes_);
    parser.header_limit(largest_headers);
    beast::http::async_read(stream, buffer, parser, Done{this});
    TRY(finish());
    Response response{parser.get().result_int(), std::move(parser.get().body())};
    for (const auto& header : parser.get()) response.headers[header.name_string()] = header.value();
    return response;
  }

  asio::io_context io_{1};
  std::chrono::steady_clock::time_point until_;
  int interrupt_;
  std::optional<beast::error_code> outcome_;
  std::uint64_t most_bytes_;
};

}  // namespace

Result<std::optional<Response>> exchange(const Address& address, const Request& request,
                                         const Patience& patience) {
  Exchange once(patience);
  auto response = once.with(address, request);
  if (response) return std::move(*response);
  if (once.interrupted()) return std::nullopt;
  return Failure(response.error());
}

}  // namespace tranche::http

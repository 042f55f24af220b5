#include "http/client.h"

#include <sys/socket.h>

#include <thread>

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>

#include "http/tunnel.h"
#include "os/unix_socket.h"

namespace tranche::http {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace beast = boost::beast;
using Protocol = asio::generic::stream_protocol;

constexpr std::uint32_t largest_headers = 65536;

}  // namespace

class Connection::Line {
 public:
  void allow(const Patience& patience) {
    until_ = std::chrono::steady_clock::now() + patience.longest;
    interrupt_ = patience.interrupt;
    most_bytes_ = patience.most_bytes;
    has_heard_ = false;
  }

  Result<> open(const Address& address, const std::string& authorities, bool has_token) {
    auto socket = TRY(connect(address, has_token));
    if (!address.tls) {
      plain_ = std::make_unique<Protocol::socket>(std::move(socket));
      return {};
    }
    asio::ssl::context context(asio::ssl::context::tls_client);
    beast::error_code unreadable;
    (void)(authorities.empty() ? context.set_default_verify_paths(unreadable)
                               : context.load_verify_file(authorities, unreadable));
    if (unreadable)
      return fail(Code::invalid_argument, "cannot read {}: {}", authorities, unreadable.message());
    tls_ = std::make_unique<asio::ssl::stream<Protocol::socket>>(std::move(socket), context);
    tls_->set_verify_mode(asio::ssl::verify_peer);
    tls_->set_verify_callback(asio::ssl::host_name_verification(address.host));
    SSL_ctrl(tls_->native_handle(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
             const_cast<char*>(address.host.c_str()));
    tls_->async_handshake(asio::ssl::stream_base::client, Done{this});
    auto shaken = finish();
    if (shaken || !outcome_ || outcome_->category() != asio::error::get_ssl_category())
      return shaken;
    return fail(Code::invalid_argument,
                "{}.\nCheck the host's name and that it serves TLS. For a private authority, set "
                "SSL_CERT_FILE to its certificate.",
                shaken.error().message);
  }

  Result<Response> converse(const Address& address, const Request& request, const Sink& sink) {
    return tls_ ? converse(*tls_, address, request, sink)
                : converse(*plain_, address, request, sink);
  }

  Result<Response> upgrade(const Address& address, const Request& request) {
    return tls_ ? upgrade(std::move(*tls_), address, request)
                : upgrade(std::move(*plain_), address, request);
  }
  /// Until what was upgraded has ended.
  void carry() {
    io_.restart();
    io_.run();
  }

  [[nodiscard]] bool is_reusable() const { return is_reusable_; }
  /// Whether the last request failed only because the other end had hung up before it.
  [[nodiscard]] bool was_closed() const { return !has_heard_ && outcome_ && *outcome_; }

 private:
  struct Done {
    Line* line;
    void operator()(beast::error_code error, auto&&... /*results*/) const {
      line->outcome_ = error;
    }
  };

  /// Waits for the operation that was just started.
  Result<> finish() {
    outcome_.reset();
    io_.restart();
    while (!outcome_ && std::chrono::steady_clock::now() < until_ && !os::is_readable(interrupt_)) {
      io_.run_one_for(interrupt_ < 0 ? 10s : 50ms);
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
    (void)socket.set_option(asio::ip::tcp::no_delay(true), error);
    return Protocol::socket(std::move(socket));
  }

  template <typename Stream>
  Result<Response> converse(Stream& stream, const Address& address, const Request& request,
                            const Sink& sink) {
    is_reusable_ = false;
    beast::http::request<beast::http::string_body> message;
    message.method_string(request.method);
    message.target(request.target);
    message.set(beast::http::field::host, address.host.empty() ? "localhost" : address.authority());
    message.set(beast::http::field::content_type, "application/json");
    for (const auto& [name, value] : request.headers) message.set(name, value);
    if (!request.authorization.empty()) {
      message.set(beast::http::field::authorization, request.authorization);
    }
    message.body() = request.body;
    message.prepare_payload();
    beast::http::async_write(stream, message, Done{this});
    TRY(finish());

    beast::flat_buffer buffer;
    buffer.reserve(65536);
    beast::http::response_parser<beast::http::string_body> parser;
    parser.body_limit(most_bytes_);
    parser.header_limit(largest_headers);
    while (!parser.is_done()) {
      beast::http::async_read_some(stream, buffer, parser, Done{this});
      TRY(finish());
      has_heard_ = true;
      if (sink && parser.get().result_int() == 200 && !sink(std::exchange(parser.get().body(), {})))
        break;
    }
    is_reusable_ = parser.is_done() && parser.keep_alive();
    Response response{parser.get().result_int(), std::move(parser.get().body())};
    for (const auto& header : parser.get()) response.headers[header.name_string()] = header.value();
    return response;
  }

  template <typename Stream>
  Result<Response> upgrade(Stream stream, const Address& address, const Request& request) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return os::cannot("make a socket");
    auto local = std::make_shared<os::Fd>(ends[0]);
    const auto tunnel = std::make_shared<Tunnel<Stream>>(std::move(stream), os::Fd(ends[1]));
    tunnel->web().set_option(beast::websocket::stream_base::decorator(
        [token = request.authorization](beast::websocket::request_type& message) {
          if (!token.empty()) message.set(beast::http::field::authorization, token);
        }));
    beast::websocket::response_type answer;
    tunnel->web().async_handshake(answer, address.host.empty() ? "localhost" : address.authority(),
                                  request.target, Done{this});
    const auto shaken = finish();
    Response response;
    response.status = answer.result_int();
    response.body = std::move(answer.body());
    if (outcome_ == beast::websocket::error::upgrade_declined) return response;
    TRY(shaken);
    tunnel->start();
    response.stream = std::move(local);
    return response;
  }

  asio::io_context io_{1};
  /// One of these is null.
  std::unique_ptr<Protocol::socket> plain_;
  std::unique_ptr<asio::ssl::stream<Protocol::socket>> tls_;
  bool is_reusable_ = false;

  // Of the request that is under way.
  std::chrono::steady_clock::time_point until_;
  int interrupt_ = -1;
  std::uint64_t most_bytes_ = 0;
  std::optional<beast::error_code> outcome_;
  bool has_heard_ = false;
};

Connection::Connection(Address address, std::string authorities)
    : address_(std::move(address)), authorities_(std::move(authorities)) {}
Connection::Connection(Connection&&) noexcept = default;
Connection& Connection::operator=(Connection&&) noexcept = default;
Connection::~Connection() = default;

Result<Response> Connection::exchange(const Request& request, const Patience& patience,
                                      const Sink& sink) {
  if (line_ && line_->is_reusable()) {
    line_->allow(patience);
    auto response = line_->converse(address_, request, sink);
    if (response || !line_->was_closed()) return response;
  }
  line_ = std::make_unique<Line>();
  line_->allow(patience);
  TRY(line_->open(address_, authorities_, !request.authorization.empty()));
  return line_->converse(address_, request, sink);
}

Result<std::optional<Response>> exchange(const Address& address, const Request& request,
                                         const Patience& patience) {
  auto last = request;
  last.headers["connection"] = "close";
  auto response = Connection(address, "").exchange(last, patience);
  if (response) return std::move(*response);
  if (os::is_readable(patience.interrupt)) return std::nullopt;
  return Failure(response.error());
}

Result<Response> open_stream(const Address& address, const Request& request) {
  auto line = std::make_unique<Connection::Line>();
  line->allow({});
  TRY(line->open(address, "", !request.authorization.empty()));
  auto response = TRY(line->upgrade(address, request));
  if (response.stream) std::thread([it = std::move(line)] { it->carry(); }).detach();
  return response;
}

}  // namespace tranche::http

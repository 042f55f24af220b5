#include "http/server.h"

#include <netdb.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>

#include "core/text.h"
#include "http/relaying.h"
#include "http/tunnel.h"
#include "os/log.h"
#include "os/unix_socket.h"

namespace tranche::http {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace beast = boost::beast;
using Protocol = asio::generic::stream_protocol;
using PlainStream = beast::basic_stream<Protocol>;
using TlsStream = beast::ssl_stream<PlainStream>;

constexpr auto longest_transfer = 30s;
constexpr std::size_t worker_count = 16;

struct Workers {
  Handler handler;
  bool (*is_relayed)(std::string_view host) = nullptr;
  asio::thread_pool pool{worker_count};
};

Response answer_safely(const std::function<Response()>& answer) {
  try {
    return answer();
  } catch (const std::exception& error) {
    log::warning("a request failed: {}", error.what());
    return response_for({Code::internal, "the server failed on this request.\nIts log says why."});
  }
}

// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
template <typename Stream>
class Connection : public std::enable_shared_from_this<Connection<Stream>> {
 public:
  /// `origin` has what is known of the caller.
  Connection(Stream stream, Request origin, Workers& workers)
      : stream_(std::move(stream)), origin_(std::move(origin)), workers_(&workers) {}

  void start() {
    if constexpr (std::is_same_v<Stream, TlsStream>) {
      allow_time();
      stream_.async_handshake(asio::ssl::stream_base::server, then(&Connection::read_header));
    } else {
      read_header({});
    }
  }

 private:
  using Step = void (Connection::*)(beast::error_code);

  auto then(Step step) {
    return [self = this->shared_from_this(), step](beast::error_code error, std::size_t = 0) {
      ((*self).*step)(error);
    };
  }

  void allow_time() { beast::get_lowest_layer(stream_).expires_after(longest_transfer); }

  void read_header(beast::error_code error) {
    if (error) return;
    parser_ = std::make_unique<Parser>();
    // Until the header has said whose body it is.
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    allow_time();
    beast::http::async_read_header(stream_, buffer_, *parser_, then(&Connection::judge_header));
  }

  [[nodiscard]] bool is_relayed() const {
    return workers_->is_relayed != nullptr &&
           workers_->is_relayed(parser_->get()[beast::http::field::host]);
  }

  void judge_header(beast::error_code error) {
    if (error || is_relayed()) {
      dispatch(error);
      return;
    }
    parser_->body_limit(largest_request_body);
    invite_body(parser_->content_length().value_or(0) > largest_request_body
                    ? make_error_code(beast::http::error::body_limit)
                    : error);
  }

  void invite_body(beast::error_code error) {
    if (error || !beast::iequals(parser_->get()[beast::http::field::expect], "100-continue")) {
      read_body(error);
      return;
    }
    response_ = {beast::http::status::continue_, 11};
    beast::http::async_write(stream_, response_, then(&Connection::read_body));
  }

  void read_body(beast::error_code error) {
    if (error || parser_->is_done()) {
      dispatch(error);
      return;
    }
    beast::http::async_read(stream_, buffer_, *parser_, then(&Connection::dispatch));
  }

  void refuse(beast::error_code error) {
    if (error == beast::http::error::body_limit || error == beast::http::error::header_limit) {
      send(response_for({Code::too_large,
                         "the request is too large: the most is 1 MiB, and 8 KiB of headers.\nPut "
                         "a long command in a script."}),
           false);
    } else if (error != beast::http::error::end_of_stream &&
               error.category() == make_error_code(beast::http::error::end_of_stream).category()) {
      send(response_for({Code::invalid_argument, "this is not HTTP/1.1.\nCheck the URL's scheme."}),
           false);
    }
  }

  void dispatch(beast::error_code error) {
    if (error) {
      refuse(error);
      return;
    }
    auto& message = parser_->get();
    auto request = origin_;
    request.method = message.method_string();
    request.target = message.target();
    request.authorization = message[beast::http::field::authorization];
    for (const auto& header : message) {
      auto& value = request.headers[lowercase(header.name_string())];
      value.append(value.empty() ? "" : ",").append(header.value());
    }
    request.body = std::move(message.body());

    const Reply reply = [self = this->shared_from_this(),
                         keep = message.keep_alive() &&
                                parser_->is_done()](std::function<Response()> answer) {
      asio::dispatch(self->workers_->pool, [self, keep, answer = std::move(answer)] {
        asio::post(self->stream_.get_executor(),
                   [self, keep, response = answer_safely(answer)]() mutable {
                     self->send(std::move(response), keep);
                   });
      });
    };
    asio::post(workers_->pool, [workers = workers_, request = std::move(request), reply]() mutable {
      workers->handler(std::move(request), reply);
    });
  }

  void become_tunnel(os::Fd local) {
    beast::get_lowest_layer(stream_).expires_never();
    const auto tunnel = std::make_shared<Tunnel<Stream>>(std::move(stream_), std::move(local));
    tunnel->web().async_accept(parser_->get(), [tunnel](beast::error_code error) {
      if (!error) tunnel->start();
    });
  }

  void send(Response response, bool keep_alive) {
    if (response.relay) {
      beast::get_lowest_layer(stream_).expires_never();
      std::make_shared<Relaying<Stream>>(std::move(stream_), std::move(*response.relay))
          ->start(beast::buffers_to_string(buffer_.data()), parser_->content_length().value_or(0));
      return;
    }
    if (response.stream && beast::websocket::is_upgrade(parser_->get())) {
      become_tunnel(std::move(*response.stream));
      return;
    }
    if (response.stream) {
      response = response_for({Code::invalid_argument,
                               "this is a WebSocket.\nOpen it as one, with Upgrade: websocket."});
    }
    response_ = {static_cast<beast::http::status>(response.status), 11};
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set(beast::http::field::cache_control, "no-store");
    for (const auto& [name, value] : response.headers) response_.set(name, value);
    response_.keep_alive(keep_alive);
    response_.body() = std::move(response.body);
    response_.prepare_payload();
    if (parser_->get().method() == beast::http::verb::head) response_.body().clear();
    allow_time();
    beast::http::async_write(stream_, response_,
                             then(keep_alive ? &Connection::read_header : &Connection::hang_up));
  }

  void hang_up(beast::error_code error) {
    auto& plain = beast::get_lowest_layer(stream_);
    (void)plain.socket().shutdown(Protocol::socket::shutdown_send, error);
    plain.expires_after(2s);
    drain(error);
  }

  /// Closing with input unread would reset the connection, and could lose the response.
  void drain(beast::error_code error) {
    if (error) return;
    beast::get_lowest_layer(stream_).async_read_some(buffer_.prepare(16384),
                                                     then(&Connection::drain));
  }

  using Parser = beast::http::request_parser<beast::http::string_body>;

  Stream stream_;
  Request origin_;
  Workers* workers_;
  beast::flat_buffer buffer_;
  std::unique_ptr<Parser> parser_;
  beast::http::response<beast::http::string_body> response_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

class Server::Loop {
 public:
  struct Listener {
    asio::basic_socket_acceptor<Protocol> acceptor;
    asio::steady_timer pause;
    bool is_unix = false;
    bool is_loopback = false;
    std::optional<asio::ssl::context> tls;
  };

  Listener& add_listener() {
    return listeners.emplace_back(
        Listener{decltype(Listener::acceptor)(io), asio::steady_timer(io)});
  }

  // NOLINTNEXTLINE(misc-no-recursion): it starts the next wait and returns.
  void accept(Listener& listener) {
    listener.acceptor.async_accept([&](beast::error_code error, Protocol::socket socket) {
      if (!error) {
        converse(listener, std::move(socket));
        accept(listener);
        return;
      }
      // Out of descriptors, most likely. Trying again at once would spin.
      listener.pause.expires_after(100ms);
      listener.pause.async_wait([&](beast::error_code) { accept(listener); });
    });
  }

  asio::io_context io{1};
  std::list<Listener> listeners;
  Workers workers;
  std::thread thread;

 private:
  void converse(Listener& listener, Protocol::socket socket) {
    Request origin{.from_loopback = listener.is_loopback, .over_tls = listener.tls.has_value()};
    beast::error_code ignored;
    if (listener.is_unix) {
      const auto peer = os::peer_of(socket.native_handle());
      if (!peer) return;
      origin.peer = {peer->uid, peer->gid, peer->groups};
    } else {
      (void)socket.set_option(asio::ip::tcp::no_delay(true), ignored);
      const auto remote = socket.remote_endpoint(ignored);
      std::array<char, NI_MAXHOST> address{};
      getnameinfo(remote.data(), static_cast<socklen_t>(remote.size()), address.data(),
                  address.size(), nullptr, 0, NI_NUMERICHOST);
      origin.address = address.data();
    }
    PlainStream plain(std::move(socket));
    if (listener.tls) {
      std::make_shared<Connection<TlsStream>>(TlsStream(std::move(plain), *listener.tls), origin,
                                              workers)
          ->start();
    } else {
      std::make_shared<Connection<PlainStream>>(std::move(plain), origin, workers)->start();
    }
  }
};

Server::Server() : loop_(std::make_unique<Loop>()) {}

Server::~Server() {
  stop();
}

Result<Address> Server::listen_on_network(Address address, const std::optional<TlsFiles>& tls) {
  return listen(std::move(address), tls, false);
}

Result<Address> Server::listen_in_the_clear(Address address) {
  return listen(std::move(address), std::nullopt, true);
}

Result<Address> Server::listen(Address address, const std::optional<TlsFiles>& tls,
                               bool may_be_clear) {
  auto& listener = loop_->add_listener();
  address.tls = tls.has_value();
  try {
    if (tls) {
      auto& context = listener.tls.emplace(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
      context.use_certificate_chain_file(tls->certificate);
      context.use_private_key_file(tls->key, asio::ssl::context::pem);
    }
  } catch (const boost::system::system_error& error) {
    return fail(Code::invalid_argument,
                "cannot load the TLS certificate and key ({}).\nCheck that tls.certificate and "
                "tls.key name a matching pair of PEM files.",
                error.code().message());
  }
  try {
    asio::ip::tcp::resolver resolver(loop_->io);
    const auto endpoint = resolver.resolve(address.host, address.port).begin()->endpoint();
    listener.is_loopback = endpoint.address().is_loopback();
    if (!listener.is_loopback && !tls && !may_be_clear) {
      return fail(Code::invalid_argument,
                  "{} can be reached from other machines, so it needs TLS.\nSet tls.certificate "
                  "and tls.key in the configuration, or listen on 127.0.0.1.",
                  address.host);
    }
    asio::ip::tcp::acceptor bound(loop_->io, endpoint);
    address.port = std::to_string(bound.local_endpoint().port());
    listener.acceptor.assign(endpoint.protocol(), bound.release());
    return address;
  } catch (const boost::system::system_error& error) {
    return fail(
        Code::unavailable,
        "cannot listen on {}: {}.\nStop what has that port, or choose another with --listen.",
        address.text(), error.code().message());
  }
}

Result<> Server::listen_on_socket(const os::Path& path, mode_t mode) {
  auto socket = TRY(os::listen_at(path, SOCK_STREAM, mode));
  auto& listener = loop_->add_listener();
  listener.is_unix = true;
  listener.acceptor.assign(Protocol(AF_UNIX, 0), socket.release());
  return {};
}

void Server::relay_if(bool (*is_relayed)(std::string_view host)) {
  loop_->workers.is_relayed = is_relayed;
}

void Server::start(Handler handler) {
  loop_->workers.handler = std::move(handler);
  for (auto& listener : loop_->listeners) loop_->accept(listener);
  loop_->thread = std::thread([this] { loop_->io.run(); });
}

void Server::stop() {
  loop_->io.stop();
  if (loop_->thread.joinable()) loop_->thread.join();
  loop_->workers.pool.stop();
  loop_->workers.pool.join();
}

}  // namespace tranche::http

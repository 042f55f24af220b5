#include "http/server.h"

#include <netdb.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "http/connection.h"
#include "http/transports.h"
#include "os/concurrency_limit.h"
#include "os/unix_socket.h"

namespace tranche::http {

using namespace std::chrono_literals;
using Protocol = asio::generic::stream_protocol;

class Server::Loop {
 public:
  struct Listener {
    asio::basic_socket_acceptor<Protocol> acceptor;
    asio::steady_timer pause;
    bool is_unix = false;
    bool is_loopback = false;
    std::optional<TlsAcceptor> tls;
  };

  Listener& add_listener() {
    return listeners.emplace_back(
        Listener{decltype(Listener::acceptor)(io), asio::steady_timer(io)});
  }

  // NOLINTNEXTLINE(misc-no-recursion): it starts the next wait and returns.
  void accept(Listener& listener) {
    listener.acceptor.async_accept([&](ErrorCode error, Protocol::socket socket) {
      if (!error) {
        admit(listener, std::move(socket));
        accept(listener);
        return;
      }
      // Out of descriptors, most likely. Trying again at once would spin.
      listener.pause.expires_after(100ms);
      listener.pause.async_wait([&](ErrorCode) { accept(listener); });
    });
  }

  asio::io_context io{1};
  std::list<Listener> listeners;
  Workers workers;
  std::thread thread;

 private:
  void admit(Listener& listener, Protocol::socket socket) {
    Request origin{.from_loopback = listener.is_loopback, .over_tls = listener.tls.has_value()};
    ErrorCode ignored;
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
      origin.ends = os::TcpEnds::of(socket.native_handle());
    }
    auto permit = (listener.is_unix ? on_socket_ : on_network_).take(caller_of(origin));
    if (!permit) {
      if (!listener.tls) turn_away(socket.native_handle(), permit.error());
      return;
    }
    const auto begin = [this, origin, held = *permit](Stream stream) {
      converse(std::move(stream), origin, held, workers);
    };
    const auto plain = stream_on(io.get_executor(), os::Fd(socket.release()));
    listener.tls ? listener.tls->accept(plain, longest_transfer, begin) : begin(plain);
  }

  /// As well as it can without waiting, or reading what is asked.
  static void turn_away(int socket, const Error& why) {
    const auto body = response_for(why).body;
    const auto answer = fmt::format(
        "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nContent-Length: "
        "{}\r\nConnection: close\r\n\r\n{}",
        body.size(), body);
    ::send(socket, answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  // Apart, so that a flood from the network keeps no administrator out. Each `tranche run` that
  // waits has one on the socket.
  os::ConcurrencyLimit on_socket_{"connections", 12'000, 30'000};
  os::ConcurrencyLimit on_network_{"connections", 1024, 4096};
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
  if (tls) listener.tls = TRY(TlsAcceptor::load(*tls));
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

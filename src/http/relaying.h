#pragma once

#include <array>
#include <memory>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/stream_traits.hpp>

#include "http/message.h"
#include "os/places.h"

namespace tranche::http {

/// Carries out a Relay, and then closes the caller's connection. Nothing after that one request's
/// body is passed on unless the answer switches protocols: a proxy in front of this server may send
/// somebody else's request next.
// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
template <typename Stream>
class Relaying : public std::enable_shared_from_this<Relaying<Stream>> {
 public:
  Relaying(Stream caller, Relay relay, os::Places::Place place)
      : place_(std::move(place)),
        caller_(std::move(caller)),
        server_(caller_.get_executor(), {AF_INET, 0}, relay.socket.release()),
        relay_(std::move(relay)) {}

  /// `early` is what has been read from the caller beyond the header.
  void start(std::string_view early, std::uint64_t body_length) {
    early = early.substr(0, body_length);
    left_ = body_length - early.size();
    relay_.head += early;
    async_write(server_, boost::asio::buffer(relay_.head), then(&Relaying::read_caller));
    async_read_until(server_, boost::asio::dynamic_buffer(answer_, longest_head), "\r\n\r\n",
                     then(&Relaying::write_head));
  }

  /// It lives as long as this does.
  void keep(std::shared_ptr<void> companion) { companion_ = std::move(companion); }

  void cut_off() { end(); }

 private:
  using Error = boost::beast::error_code;
  static constexpr std::size_t longest_head = 65'536;

  auto then(void (Relaying::*step)(Error, std::size_t)) {
    return [self = this->shared_from_this(), step](Error error, std::size_t count) {
      ((*self).*step)(error, count);
    };
  }

  /// It goes on past the body, to learn when the caller leaves. A server that has stopped reading
  /// may still have an answer.
  void read_caller(Error /*server_has_gone*/, std::size_t /*count*/) {
    caller_.async_read_some(boost::asio::buffer(inward_), then(&Relaying::write_server));
  }
  void write_server(Error error, std::size_t count) {
    if (error) {
      end();
      return;
    }
    count = std::min<std::uint64_t>(count, left_);
    left_ -= count;
    async_write(server_, boost::asio::buffer(inward_, count), then(&Relaying::read_caller));
  }

  void write_head(Error error, std::size_t length) {
    if (error) {
      end();
      return;
    }
    answer_.replace(0, length, relay_.rewrite(std::string_view(answer_).substr(0, length)));
    if (answer_.starts_with("HTTP/1.1 101")) left_ = std::numeric_limits<std::uint64_t>::max();
    async_write(caller_, boost::asio::buffer(answer_), then(&Relaying::read_server));
  }
  void read_server(Error error, std::size_t /*count*/) {
    error ? end()
          : server_.async_read_some(boost::asio::buffer(outward_), then(&Relaying::write_caller));
  }
  void write_caller(Error error, std::size_t count) {
    error
        ? end()
        : async_write(caller_, boost::asio::buffer(outward_, count), then(&Relaying::read_server));
  }

  void end() {
    Error ignored;
    (void)server_.close(ignored);
    boost::beast::get_lowest_layer(caller_).close();
  }

  os::Places::Place place_;
  std::shared_ptr<void> companion_;
  Stream caller_;
  boost::asio::generic::stream_protocol::socket server_;
  Relay relay_;
  /// How much more may be passed on from the caller.
  std::uint64_t left_ = 0;
  std::string answer_;
  std::array<char, 16'384> inward_{};
  std::array<char, 65'536> outward_{};
};
// NOLINTEND(misc-no-recursion)

}  // namespace tranche::http

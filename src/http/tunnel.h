#pragma once

#include <array>
#include <memory>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/websocket/ssl.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "os/fd.h"
#include "os/places.h"

namespace tranche::http {

/// Carries bytes both ways between a WebSocket and a stream socket, until either ends.
// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
template <typename Stream>
class Tunnel : public std::enable_shared_from_this<Tunnel<Stream>> {
 public:
  using WebSocket = boost::beast::websocket::stream<Stream, false>;

  Tunnel(Stream stream, os::Fd local, os::Places::Place place = {})
      : place_(std::move(place)),
        web_(std::move(stream)),
        local_(web_.get_executor(), {AF_UNIX, 0}, local.release()) {
    web_.binary(true);
    // It pings a peer that has been silent for half of that.
    web_.set_option(boost::beast::websocket::stream_base::timeout{std::chrono::seconds(30),
                                                                  std::chrono::minutes(5), true});
  }

  WebSocket& web() { return web_; }

  /// Call it once the handshake is over.
  void start() {
    read_web({}, 0);
    read_local({}, 0);
  }

  /// It lives as long as this does.
  void keep(std::shared_ptr<void> companion) { companion_ = std::move(companion); }

  /// Nothing more is carried, and the WebSocket is closed in good order.
  void cut_off() { end({}, 0); }

 private:
  using Error = boost::beast::error_code;

  auto then(void (Tunnel::*step)(Error, std::size_t)) {
    return [self = this->shared_from_this(), step](Error error, std::size_t count = 0) {
      ((*self).*step)(error, count);
    };
  }

  void read_web(Error /*local_has_gone*/, std::size_t /*count*/) {
    web_.async_read_some(boost::asio::buffer(inward_), then(&Tunnel::write_local));
  }
  void write_local(Error error, std::size_t count) {
    if (error) {
      (void)local_.close(error);
      return;
    }
    async_write(local_, boost::asio::buffer(inward_, count), then(&Tunnel::read_web));
  }
  void read_local(Error error, std::size_t /*count*/) {
    if (!error) local_.async_read_some(boost::asio::buffer(outward_), then(&Tunnel::write_web));
  }
  void write_web(Error error, std::size_t count) {
    if (error) {
      web_.async_close(boost::beast::websocket::close_code::normal, then(&Tunnel::end));
      return;
    }
    web_.async_write(boost::asio::buffer(outward_, count), then(&Tunnel::read_local));
  }
  void end(Error error, std::size_t /*count*/) { (void)local_.close(error); }

  os::Places::Place place_;
  std::shared_ptr<void> companion_;
  WebSocket web_;
  boost::asio::generic::stream_protocol::socket local_;
  std::array<char, 16384> inward_{};
  std::array<char, 65536> outward_{};
};
// NOLINTEND(misc-no-recursion)

}  // namespace tranche::http

#include "http/tunnel.h"

#include <array>

#include <boost/asio/write.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "http/client.h"
#include "http/transports.h"

namespace tranche::http {
namespace {

namespace websocket = beast::websocket;

// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
class Tunnel final : public Carrier, public std::enable_shared_from_this<Tunnel> {
 public:
  Tunnel(Stream stream, os::Fd local)
      : web_(std::move(stream)), local_(stream_on(web_.get_executor(), std::move(local))) {
    web_.binary(true);
    web_.auto_fragment(false);
    web_.write_buffer_bytes(outward_.size());
    // It pings a peer that has been silent for half of that.
    web_.set_option(
        websocket::stream_base::timeout{std::chrono::seconds(30), std::chrono::minutes(5), true});
  }

  void accept(const ParsedRequest& upgrade) { web_.async_accept(upgrade, then(&Tunnel::start)); }

  void open(const std::string& host, const Request& request,
            std::function<void(Result<Response>)> answered) {
    has_channels_ = request.header("sec-websocket-protocol") == kubernetes_channels;
    web_.set_option(websocket::stream_base::decorator(
        [token = request.authorization, more = request.headers](websocket::request_type& message) {
          if (!token.empty()) message.set(beast::http::field::authorization, token);
          for (const auto& [name, value] : more) message.set(name, value);
        }));
    web_.async_handshake(
        answer_, host, request.target,
        [self = shared_from_this(), answered = std::move(answered)](ErrorCode error) {
          self->start(error, 0);
          if (error && error != websocket::error::upgrade_declined) {
            answered(fail(Code::unavailable, "{}", error.message()));
          } else {
            answered(Response{self->answer_.result_int(), self->answer_.body()});
          }
        });
  }

  /// The WebSocket is closed in good order.
  void cut_off() override { local_.close(); }

 private:
  struct Next {
    std::shared_ptr<Tunnel> self;
    void (Tunnel::*step)(ErrorCode, std::size_t);
    void operator()(ErrorCode error, std::size_t count = 0) const { ((*self).*step)(error, count); }
  };

  Next then(void (Tunnel::*step)(ErrorCode, std::size_t)) { return {shared_from_this(), step}; }

  void start(ErrorCode error, std::size_t /*count*/) {
    if (error) return;
    read_web({}, 0);
    read_local({}, 0);
  }
  void read_web(ErrorCode /*local_has_gone*/, std::size_t /*count*/) {
    web_.async_read_some(asio::buffer(inward_) + gathered_, then(&Tunnel::write_local));
  }
  void write_local(ErrorCode error, std::size_t count) {
    // A message comes a TLS record at a time, and each write wakes whoever is at the other end.
    gathered_ += count;
    if (!error && !web_.is_message_done() && gathered_ < inward_.size()) {
      read_web({}, 0);
      return;
    }
    count = std::exchange(gathered_, 0);
    asio::const_buffer bytes(inward_.data(), count);
    if (has_channels_ && count > 0) {
      if (!channel_) {
        channel_ = inward_.front();
        bytes += 1;
      }
      if (channel_ != STDOUT_FILENO) bytes = {};
    }
    if (web_.is_message_done()) channel_.reset();
    error ? cut_off() : async_write(local_, bytes, then(&Tunnel::read_web));
  }
  void read_local(ErrorCode error, std::size_t /*count*/) {
    if (!error) local_.async_read_some(asio::buffer(outward_) + prefix(), then(&Tunnel::write_web));
  }
  void write_web(ErrorCode error, std::size_t count) {
    error ? web_.async_close(websocket::close_code::normal, then(&Tunnel::end))
          : web_.async_write(asio::buffer(outward_, prefix() + count), then(&Tunnel::read_local));
  }
  void end(ErrorCode /*error*/, std::size_t /*count*/) { cut_off(); }

  /// The byte that names standard input stays a zero at the front of `outward_`.
  [[nodiscard]] std::size_t prefix() const { return has_channels_ ? 1 : 0; }

  websocket::stream<Stream, false> web_;
  /// How much of `inward_` is filled.
  std::size_t gathered_ = 0;
  bool has_channels_ = false;
  /// Of the message that is being read.
  std::optional<char> channel_;
  websocket::response_type answer_;
  Stream local_;
  std::array<char, 131'072> inward_{};
  std::array<char, 131'072> outward_{};
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::shared_ptr<Carrier> accept_tunnel(Stream stream, const ParsedRequest& upgrade, os::Fd local) {
  auto tunnel = std::make_shared<Tunnel>(std::move(stream), std::move(local));
  tunnel->accept(upgrade);
  return tunnel;
}

void open_tunnel(Stream stream, const std::string& host, const Request& request, os::Fd local,
                 std::function<void(Result<Response>)> answered) {
  std::make_shared<Tunnel>(std::move(stream), std::move(local))
      ->open(host, request, std::move(answered));
}

}  // namespace tranche::http

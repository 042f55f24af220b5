#include "http/relaying.h"

#include <array>

#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>

#include "http/transports.h"

namespace tranche::http {
namespace {

// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
class Relaying final : public Carrier, public std::enable_shared_from_this<Relaying> {
 public:
  Relaying(Stream caller, Relay relay)
      : caller_(std::move(caller)),
        server_(stream_on(caller_.get_executor(), std::move(relay.socket))),
        relay_(std::move(relay)) {}

  void start(std::string_view early, std::uint64_t body_length) {
    early = early.substr(0, body_length);
    left_ = body_length - early.size();
    relay_.head += early;
    async_write(server_, asio::buffer(relay_.head), then(&Relaying::read_caller));
    async_read_until(server_, asio::dynamic_buffer(answer_, longest_head), "\r\n\r\n",
                     then(&Relaying::write_head));
  }

  void cut_off() override { end(); }

 private:
  static constexpr std::size_t longest_head = 65'536;

  Transport::Done then(void (Relaying::*step)(ErrorCode, std::size_t)) {
    return [self = shared_from_this(), step](ErrorCode error, std::size_t count) {
      ((*self).*step)(error, count);
    };
  }

  /// It goes on past the body, to learn when the caller leaves. A server that has stopped reading
  /// may still have an answer.
  void read_caller(ErrorCode /*server_has_gone*/, std::size_t /*count*/) {
    caller_.async_read_some(asio::buffer(inward_), then(&Relaying::write_server));
  }
  void write_server(ErrorCode error, std::size_t count) {
    if (error) {
      end();
      return;
    }
    count = std::min<std::uint64_t>(count, left_);
    left_ -= count;
    async_write(server_, asio::buffer(inward_, count), then(&Relaying::read_caller));
  }

  void write_head(ErrorCode error, std::size_t length) {
    if (error) {
      end();
      return;
    }
    answer_.replace(0, length, relay_.rewrite(std::string_view(answer_).substr(0, length)));
    if (answer_.starts_with("HTTP/1.1 101")) left_ = std::numeric_limits<std::uint64_t>::max();
    async_write(caller_, asio::buffer(answer_), then(&Relaying::read_server));
  }
  void read_server(ErrorCode error, std::size_t /*count*/) {
    error ? end() : server_.async_read_some(asio::buffer(outward_), then(&Relaying::write_caller));
  }
  void write_caller(ErrorCode error, std::size_t count) {
    error ? end()
          : async_write(caller_, asio::buffer(outward_, count), then(&Relaying::read_server));
  }

  void end() {
    server_.close();
    caller_.close();
  }

  Stream caller_;
  Stream server_;
  Relay relay_;
  /// How much more may be passed on from the caller.
  std::uint64_t left_ = 0;
  std::string answer_;
  std::array<char, 16'384> inward_{};
  std::array<char, 65'536> outward_{};
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::shared_ptr<Carrier> start_relaying(Stream caller, Relay relay, std::string_view early,
                                        std::uint64_t body_length) {
  auto relaying = std::make_shared<Relaying>(std::move(caller), std::move(relay));
  relaying->start(early, body_length);
  return relaying;
}

}  // namespace tranche::http

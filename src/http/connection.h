#pragma once

// One caller's requests and their answers, within the limits of size and time.

#include <boost/asio/dispatch.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>

#include "core/text.h"
#include "http/recheck.h"
#include "http/relaying.h"
#include "http/server.h"
#include "http/tunnel.h"
#include "os/log.h"
#include "os/places.h"

namespace tranche::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using Protocol = asio::generic::stream_protocol;
using PlainStream = beast::basic_stream<Protocol>;
using TlsStream = beast::ssl_stream<PlainStream>;

inline constexpr auto longest_transfer = std::chrono::seconds(30);
/// A worker waits for each change's commit, so this is also the most that can share one.
inline constexpr std::size_t worker_count = 48;
/// A body that is no longer needs no place.
inline constexpr std::uint64_t small_body = 16'384;

struct Workers {
  Handler handler;
  bool (*is_relayed)(std::string_view host) = nullptr;
  os::Places socket_bodies{"KiB of large requests", 32 << 10, 128 << 10};
  os::Places network_bodies{"KiB of large requests", 32 << 10, 128 << 10};
  asio::thread_pool pool{worker_count};
};

/// Whose limits it counts against.
inline std::string caller_of(const Request& origin) {
  return origin.peer ? std::to_string(origin.peer->uid) : origin.address;
}

inline Response answer_safely(const std::function<Response()>& answer) {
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
  Connection(Stream stream, Request origin, os::Places::Place place, Workers& workers)
      : stream_(std::move(stream)),
        origin_(std::move(origin)),
        place_(std::move(place)),
        workers_(&workers) {}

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
    // So that a connection which is idle holds on to no large answer.
    response_ = {};
    response_.body().shrink_to_fit();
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
    const auto length =
        parser_->chunked() ? largest_request_body : parser_->content_length().value_or(0);
    if (length > largest_request_body) {
      refuse(beast::http::error::body_limit);
      return;
    }
    if (length > small_body) {
      auto& bodies = origin_.peer ? workers_->socket_bodies : workers_->network_bodies;
      auto place = bodies.take(caller_of(origin_), static_cast<std::int64_t>(length >> 10U));
      if (!place) {
        send(response_for(place.error()), false);
        return;
      }
      place_of_body_ = std::move(*place);
    }
    invite_body(error);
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
    if (error == beast::http::error::body_limit || error == beast::http::error::header_limit ||
        error == beast::http::error::buffer_overflow) {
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

  /// Gives the connection to a Tunnel or a Relaying, with no limit of time but `may_go_on`.
  template <typename Carrier, typename FarEnd>
  std::shared_ptr<Carrier> hand_over(FarEnd far_end, std::function<bool()> may_go_on) {
    beast::get_lowest_layer(stream_).expires_never();
    const auto executor = stream_.get_executor();
    auto carrier = std::make_shared<Carrier>(std::move(stream_), std::move(far_end), place_);
    if (!may_go_on) return carrier;
    const auto recheck = std::make_shared<Recheck>(executor, workers_->pool, std::move(may_go_on),
                                                   [keeper = carrier.get()] { keeper->cut_off(); });
    carrier->keep(recheck);
    recheck->start();
    return carrier;
  }

  void become_tunnel(os::Fd local, std::function<bool()> may_go_on) {
    const auto tunnel = hand_over<Tunnel<Stream>>(std::move(local), std::move(may_go_on));
    tunnel->web().async_accept(parser_->get(), [tunnel](beast::error_code error) {
      if (!error) tunnel->start();
    });
  }

  void send(Response response, bool keep_alive) {
    place_of_body_.reset();
    if (response.relay) {
      hand_over<Relaying<Stream>>(std::move(*response.relay), std::move(response.may_go_on))
          ->start(beast::buffers_to_string(buffer_.data()), parser_->content_length().value_or(0));
      return;
    }
    if (response.stream && beast::websocket::is_upgrade(parser_->get())) {
      become_tunnel(std::move(*response.stream), std::move(response.may_go_on));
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
    plain.expires_after(std::chrono::seconds(2));
    buffer_.clear();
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
  os::Places::Place place_;
  /// From its header until its answer.
  os::Places::Place place_of_body_;
  Workers* workers_;
  beast::flat_buffer buffer_{65'536};
  std::unique_ptr<Parser> parser_;
  beast::http::response<beast::http::string_body> response_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace tranche::http

#include "http/connection.h"

#include <boost/asio/dispatch.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/websocket/rfc6455.hpp>

#include "core/text.h"
#include "http/recheck.h"
#include "http/relaying.h"
#include "http/tunnel.h"
#include "os/log.h"

namespace tranche::http {
namespace {

/// A body that is no longer needs no place.
constexpr std::uint64_t small_body = 16'384;

Response answer_safely(const std::function<Response()>& answer) {
  try {
    return answer();
  } catch (const std::exception& error) {
    log::warning("a request failed: {}", error.what());
    return response_for({Code::internal, "the server failed on this request.\nIts log says why."});
  }
}

// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
class Conversation : public std::enable_shared_from_this<Conversation> {
 public:
  Conversation(Stream stream, Request origin, os::ConcurrencyLimit::Permit permit, Workers& workers)
      : stream_(std::move(stream)),
        origin_(std::move(origin)),
        permit_(std::move(permit)),
        workers_(&workers) {}

  void start() { read_header({}); }

 private:
  using Step = void (Conversation::*)(ErrorCode);

  Transport::Done then(Step step) {
    return [self = shared_from_this(), step](ErrorCode error, std::size_t /*count*/) {
      ((*self).*step)(error);
    };
  }

  void allow_time() { stream_.expire_after(longest_transfer); }

  void read_header(ErrorCode error) {
    if (error) return;
    // So that a connection which is idle holds on to no large answer.
    response_ = {};
    response_.body().shrink_to_fit();
    parser_ = std::make_unique<Parser>();
    // Until the header has said whose body it is.
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    allow_time();
    beast::http::async_read_header(stream_, buffer_, *parser_, then(&Conversation::judge_header));
  }

  [[nodiscard]] bool is_relayed() const {
    return workers_->is_relayed != nullptr &&
           workers_->is_relayed(parser_->get()[beast::http::field::host]);
  }

  void judge_header(ErrorCode error) {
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
      auto permit = bodies.take(caller_of(origin_), static_cast<std::int64_t>(length >> 10U));
      if (!permit) {
        send(response_for(permit.error()), false);
        return;
      }
      place_of_body_ = std::move(*permit);
    }
    invite_body(error);
  }

  void invite_body(ErrorCode error) {
    if (error || !beast::iequals(parser_->get()[beast::http::field::expect], "100-continue")) {
      read_body(error);
      return;
    }
    response_ = {beast::http::status::continue_, 11};
    beast::http::async_write(stream_, response_, then(&Conversation::read_body));
  }

  void read_body(ErrorCode error) {
    if (error || parser_->is_done()) {
      dispatch(error);
      return;
    }
    beast::http::async_read(stream_, buffer_, *parser_, then(&Conversation::dispatch));
  }

  void refuse(ErrorCode error) {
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

  void dispatch(ErrorCode error) {
    if (error) {
      refuse(error);
      return;
    }
    // The answer may take as long as the caller is willing to wait.
    stream_.expire_never();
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

    const Reply reply = [self = shared_from_this(),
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

  /// The connection is the carrier's, with no limit of time but `may_go_on`.
  void hand_over_to(const std::shared_ptr<Carrier>& carrier, std::function<bool()> may_go_on) {
    carrier->keep(permit_);
    if (!may_go_on) return;
    const auto recheck =
        std::make_shared<Recheck>(stream_.get_executor(), workers_->pool, std::move(may_go_on),
                                  [keeper = carrier.get()] { keeper->cut_off(); });
    carrier->keep(recheck);
    recheck->start();
  }

  void send(Response response, bool keep_alive) {
    place_of_body_.reset();
    if (response.relay) {
      hand_over_to(start_relaying(stream_, std::move(*response.relay),
                                  beast::buffers_to_string(buffer_.data()),
                                  parser_->content_length().value_or(0)),
                   std::move(response.may_go_on));
      return;
    }
    if (response.stream && beast::websocket::is_upgrade(parser_->get())) {
      const auto tunnel = accept_tunnel(stream_, parser_->get(), std::move(*response.stream));
      tunnel->keep(std::move(response.permit));
      hand_over_to(tunnel, std::move(response.may_go_on));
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
    keeps_alive_ = keep_alive;
    if (response.status != 429) {
      write_response({});
      return;
    }
    // Or refusing a caller who asks again at once would cost as much as answering.
    pause_.expires_after(std::chrono::milliseconds(250));
    pause_.async_wait(
        [self = shared_from_this()](ErrorCode error) { self->write_response(error); });
  }

  void write_response(ErrorCode error) {
    if (error) return;
    allow_time();
    beast::http::async_write(
        stream_, response_,
        then(keeps_alive_ ? &Conversation::read_header : &Conversation::hang_up));
  }

  void hang_up(ErrorCode /*error*/) {
    // It keeps its place until then.
    stream_.hang_up([self = shared_from_this()](ErrorCode /*error*/, std::size_t /*count*/) {});
  }

  using Parser = beast::http::request_parser<beast::http::string_body>;

  Stream stream_;
  Request origin_;
  os::ConcurrencyLimit::Permit permit_;
  /// From its header until its answer.
  os::ConcurrencyLimit::Permit place_of_body_;
  Workers* workers_;
  asio::steady_timer pause_{stream_.get_executor()};
  bool keeps_alive_ = false;
  beast::flat_buffer buffer_{65'536};
  std::unique_ptr<Parser> parser_;
  beast::http::response<beast::http::string_body> response_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void converse(Stream stream, Request origin, os::ConcurrencyLimit::Permit permit,
              Workers& workers) {
  std::make_shared<Conversation>(std::move(stream), std::move(origin), std::move(permit), workers)
      ->start();
}

}  // namespace tranche::http

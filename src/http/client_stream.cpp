// The client's WebSockets. libcurl makes the connection, so that it has the proxies, authorities
// and deadline of any request, and Beast speaks the protocol, which most systems' libcurl lacks.

#include <fcntl.h>

#include <thread>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "http/client.h"
#include "http/curl.h"
#include "http/tunnel.h"
#include "os/clock.h"
#include "os/unix_socket.h"

namespace tranche::http {
namespace {

class CurlTransport final : public Transport {
 public:
  CurlTransport(const Executor& executor, std::unique_ptr<Curl> curl)
      : curl_(std::move(curl)), socket_(executor) {
    curl_socket_t connected = CURL_SOCKET_BAD;
    curl_easy_getinfo(curl_->handle(), CURLINFO_ACTIVESOCKET, &connected);
    ErrorCode shows_at_first_use;
    (void)socket_.assign(fcntl(connected, F_DUPFD_CLOEXEC, 0), shows_at_first_use);
  }

  void read_some(asio::mutable_buffer buffer, Done done) override {
    persist(Socket::wait_read, std::move(done), [this, buffer](std::size_t& count) {
      const auto code = curl_easy_recv(curl_->handle(), buffer.data(), buffer.size(), &count);
      return code == CURLE_OK && count == 0 ? CURLE_GOT_NOTHING : code;
    });
  }
  void write_some(asio::const_buffer buffer, Done done) override {
    persist(Socket::wait_write, std::move(done), [this, buffer](std::size_t& count) {
      return curl_easy_send(curl_->handle(), buffer.data(), buffer.size(), &count);
    });
  }
  void end_output() override { shutdown(socket_.native_handle(), SHUT_WR); }
  void close() override { shutdown(socket_.native_handle(), SHUT_RDWR); }

 private:
  using Socket = asio::posix::basic_stream_descriptor<Executor>;

  /// Makes the call again each time that the socket is ready, until it need not wait.
  // NOLINTNEXTLINE(misc-no-recursion): it starts the next wait and returns.
  void persist(Socket::wait_type ready, Done done, std::function<CURLcode(std::size_t&)> call) {
    std::size_t count = 0;
    const auto code = call(count);
    if (code != CURLE_AGAIN) {
      const auto error = code == CURLE_OK ? ErrorCode() : asio::error::eof;
      post(socket_.get_executor(), [done = std::move(done), error, count] { done(error, count); });
      return;
    }
    socket_.async_wait(
        ready, [this, ready, done = std::move(done), call = std::move(call)](ErrorCode error) {
          error ? done(error, 0) : persist(ready, done, call);
        });
  }

  std::unique_ptr<Curl> curl_;
  Socket socket_;
};

}  // namespace

Result<Response> open_stream(const Address& address, const Request& request,
                             const RequestLimits& limits,
                             const std::optional<std::string>& authorities) {
  const auto give_up_at = os::uptime() + limits.longest;
  auto curl = std::make_unique<Curl>(address, authorities.value_or(""),
                                     authorities ? Curl::Route::direct : Curl::Route::by_any_proxy);
  curl->aim(request, limits);
  curl->set(CURLOPT_CONNECT_ONLY, 1L);
  curl->set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  TRY(curl->perform(limits));

  auto [ours, tunnels] = TRY(os::make_socket_pair());
  auto io = std::make_unique<asio::io_context>(1);
  std::optional<Result<Response>> answer;
  open_tunnel(
      {io->get_executor(), std::make_unique<CurlTransport>(io->get_executor(), std::move(curl))},
      address.host.empty() ? "localhost" : address.authority(), request, std::move(tunnels),
      [&](Result<Response> response) { answer = std::move(response); });
  while (!answer) {
    if (io->run_one_for(std::chrono::milliseconds(50)) > 0) continue;
    if (os::is_readable(limits.interrupt) || os::uptime() > give_up_at)
      return fail(Code::unavailable, "it did not answer in time");
  }
  auto response = TRY(std::move(*answer));
  if (response.status != 101) return response;
  response.stream = std::make_shared<os::Fd>(std::move(ours));
  std::thread([io = std::move(io)] { io->run(); }).detach();
  return response;
}

}  // namespace tranche::http

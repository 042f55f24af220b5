#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include <boost/asio/buffer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/beast/core/role.hpp>

namespace tranche::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using ErrorCode = boost::system::error_code;
using Executor = asio::io_context::executor_type;

/// What carries a connection's bytes: a socket, TLS on one, or a connection that libcurl made.
/// One read and one write may be under way at once. `done` is never called from inside either.
class Transport {
 public:
  using Done = std::function<void(ErrorCode, std::size_t)>;

  virtual ~Transport() = default;

  virtual void read_some(asio::mutable_buffer buffer, Done done) = 0;
  virtual void write_some(asio::const_buffer buffer, Done done) = 0;
  /// While this is on, small writes may be held back and leave as one packet.
  virtual void cork(bool /*is_on*/) {}
  /// Tells the other end that nothing more will be written.
  virtual void end_output() = 0;
  /// What is under way then fails.
  virtual void close() = 0;
};

/// Any Transport, as the one type of stream that Beast's templates are compiled for. Copies are the
/// same stream. Use it only on its executor's one thread.
class Stream {
 public:
  using executor_type = Executor;

  Stream(const Executor& executor, std::unique_ptr<Transport> transport);

  [[nodiscard]] Executor get_executor() const;

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    asio::mutable_buffer first;
    for (auto each = asio::buffer_sequence_begin(buffers);
         each != asio::buffer_sequence_end(buffers) && first.size() == 0; ++each)
      first = *each;
    transport().read_some(first, copyable(std::forward<Handler>(handler)));
  }

  /// Small pieces are joined, so that a header and its body leave in one packet or TLS record.
  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    for (auto each = asio::buffer_sequence_begin(buffers);
         each != asio::buffer_sequence_end(buffers); ++each) {
      const asio::const_buffer first = *each;
      if (first.size() == 0) continue;
      if (first.size() < largest_join) break;
      transport().write_some(first, copyable(std::forward<Handler>(handler)));
      return;
    }
    auto& joined = outgoing();
    joined.resize(std::min(asio::buffer_size(buffers), largest_join));
    asio::buffer_copy(asio::buffer(joined), buffers);
    transport().write_some(asio::buffer(joined), copyable(std::forward<Handler>(handler)));
  }

  /// It is closed after that long, unless this or `expire_never` is called again first.
  void expire_after(std::chrono::seconds time);
  void expire_never();

  void cork(bool is_on) { transport().cork(is_on); }
  void end_output() { transport().end_output(); }
  void close() { transport().close(); }
  /// Closes it once the other end has, or after a moment. Closing with input unread would reset the
  /// connection, and could lose what was last written.
  void hang_up(Transport::Done done);

  // Beast's WebSocket finds these two by their names.
  friend void beast_close_socket(Stream& stream) { stream.close(); }
  template <typename Handler>
  friend void async_teardown(beast::role_type /*role*/, Stream& stream, Handler&& handler) {
    stream.hang_up(copyable([then = std::forward<Handler>(handler)](
                                ErrorCode error, std::size_t /*count*/) mutable { then(error); }));
  }

 private:
  struct State;

  /// One TLS record.
  static constexpr std::size_t largest_join = 16'384;

  /// Beast's handlers can only be moved.
  template <typename Handler>
  static Transport::Done copyable(Handler&& handler) {
    return [shared = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
               ErrorCode error, std::size_t count) { (*shared)(error, count); };
  }

  Transport& transport();
  std::string& outgoing();
  void drain(Transport::Done done);

  std::shared_ptr<State> state_;
};

}  // namespace tranche::http

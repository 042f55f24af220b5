#pragma once

// A command's stream: what passes between `init` and a caller who cannot hand it descriptors. The
// server only carries it. docs/reference/streams.md has the protocol.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"
#include "model/jobs/stream_shape.h"
#include "os/fd.h"

namespace tranche::launch {

/// Each side holds at most this much that the other has not yet `taken`. So it can always read on,
/// and a signal never waits behind data.
inline constexpr std::size_t stream_window = std::size_t{4} << 20U;
/// The first input is no longer, and no more follows until the command has read it. So a caller can
/// leave unread what the command never reads.
inline constexpr std::size_t first_input = 4096;
inline constexpr std::size_t largest_data = std::size_t{1} << 18U;

/// The payload of a `refused`.
inline constexpr std::string_view no_such_session = "its command is no longer there.";

struct Frame {
  enum class Kind : char {
    // From the caller.
    open = 'O',
    input = '0',
    end_of_input = 'D',
    size = 'W',
    signal = 'S',
    close = 'C',
    ping = 'P',
    leave = 'L',
    // From either.
    taken = 'A',
    // From `init`.
    opened = 'o',
    output = '1',
    errors = '2',
    stopped = 'z',
    exited = 'x',
    refused = '!',
  };

  Kind kind = Kind::ping;
  std::string_view payload;

  /// The number in that place of a payload such as "24 80", or 0.
  [[nodiscard]] std::uint64_t number(std::size_t place = 0) const;
};

/// The payload of an `open`.
struct StreamOrder {
  /// Names the command for as long as it runs. Empty for the job's own.
  std::string session;
  /// Tells a caller who is back from another who takes over.
  std::string caller;
  /// Whether that caller has been here before, and how much output they then had.
  bool resumes = false;
  std::uint64_t received = 0;

  // For a new session. With no command, it is a shell.
  std::vector<std::string> command;
  std::vector<std::string> environment;
  StreamShape shape;
};

std::string encode(const StreamOrder& order);
StreamOrder decode_stream_order(std::string_view bytes);

/// Signals go by name, since systems number them differently. "INT" is SIGINT.
std::string_view name_of_signal(int signal);
std::optional<int> signal_named(std::string_view name);

/// Frames on a stream socket. No call waits, but for `await` and `drain`.
class FrameLink {
 public:
  FrameLink() = default;
  explicit FrameLink(os::Fd socket) : socket_(std::move(socket)) {}

  explicit operator bool() const { return static_cast<bool>(socket_); }
  [[nodiscard]] int fd() const { return socket_.get(); }
  os::Fd release() { return std::move(socket_); }
  /// What to poll it for.
  [[nodiscard]] short events() const;

  /// Queues it, and sends what it can. A peer that has gone shows in `receive`.
  void send(Frame::Kind kind, std::string_view payload = {});
  void flush();
  [[nodiscard]] bool is_behind() const { return sent_ < unsent_.size(); }
  /// Sends all that is queued, for that long at most.
  void drain(std::chrono::milliseconds longest);

  /// Takes in what has arrived. False once the peer has gone, or has sent what is no frame.
  bool receive();
  /// Its payload lasts until the next `receive`.
  std::optional<Frame> next();
  /// Nothing if the peer goes, or is silent for that long.
  std::optional<Frame> await(std::chrono::milliseconds longest);

 private:
  os::Fd socket_;
  std::string unsent_;
  std::size_t sent_ = 0;
  std::vector<char> buffer_;
  /// What is unread in the buffer.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace tranche::launch

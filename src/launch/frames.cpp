#include "launch/frames.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "core/text.h"
#include "launch/record.h"

namespace tranche::launch {
namespace {

/// The kind, and the payload's length in four bytes, high first.
constexpr std::size_t head_length = 5;
/// An `open` may have a command line of 1 MiB.
constexpr std::size_t largest_payload = std::size_t{2} << 20U;

constexpr std::array<std::pair<int, std::string_view>, 11> signal_names{{{SIGHUP, "HUP"},
                                                                         {SIGINT, "INT"},
                                                                         {SIGQUIT, "QUIT"},
                                                                         {SIGKILL, "KILL"},
                                                                         {SIGUSR1, "USR1"},
                                                                         {SIGUSR2, "USR2"},
                                                                         {SIGALRM, "ALRM"},
                                                                         {SIGTERM, "TERM"},
                                                                         {SIGCONT, "CONT"},
                                                                         {SIGTSTP, "TSTP"},
                                                                         {SIGWINCH, "WINCH"}}};

std::size_t length_in(std::string_view frame) {
  std::size_t length = 0;
  for (const char byte : frame.substr(1, head_length - 1))
    length = (length << 8U) | static_cast<unsigned char>(byte);
  return length;
}

}  // namespace

std::uint64_t Frame::number(std::size_t place) const {
  return number_in<std::uint64_t>(payload, place);
}

std::string encode(const StreamOrder& order) {
  std::string bytes;
  put(bytes, "session", order.session);
  put(bytes, "caller", order.caller);
  if (order.resumes) put(bytes, "received", order.received);
  put_each(bytes, "argument", order.command);
  put_each(bytes, "environment", order.environment);
  put_shape(bytes, order.shape);
  return bytes;
}

StreamOrder decode_stream_order(std::string_view bytes) {
  StreamOrder order;
  for (const auto field : split(bytes, '\0')) {
    const auto [key, value] = key_and_value(field);
    if (key == "session") order.session = value;
    if (key == "caller") order.caller = value;
    if (key == "received") order.received = number_in<std::uint64_t>(value);
    order.resumes |= key == "received";
    if (key == "argument") order.command.emplace_back(value);
    if (key == "environment") order.environment.emplace_back(value);
  }
  order.shape = shape_in(bytes).value_or(StreamShape{});
  return order;
}

std::string_view name_of_signal(int signal) {
  const auto* found =
      std::ranges::find(signal_names, signal, &std::pair<int, std::string_view>::first);
  return found == signal_names.end() ? "" : found->second;
}

std::optional<int> signal_named(std::string_view name) {
  const auto* found =
      std::ranges::find(signal_names, name, &std::pair<int, std::string_view>::second);
  return found == signal_names.end() ? std::nullopt : std::optional(found->first);
}

short FrameLink::events() const {
  return is_behind() ? POLLIN | POLLOUT : POLLIN;
}

void FrameLink::send(Frame::Kind kind, std::string_view payload) {
  if (!socket_) return;
  if (sent_ > unsent_.size() / 2) unsent_.erase(0, std::exchange(sent_, 0));
  unsent_ += static_cast<char>(kind);
  for (const unsigned shift : {24U, 16U, 8U, 0U})
    unsent_ += static_cast<char>(payload.size() >> shift);
  unsent_ += payload;
  flush();
}

void FrameLink::flush() {
  if (!is_behind()) return;
  const auto rest = std::string_view(unsent_).substr(sent_);
  const auto sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) sent_ += static_cast<std::size_t>(sent);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) sent_ = unsent_.size();
}

void FrameLink::drain(std::chrono::milliseconds longest) {
  pollfd writable{socket_.get(), POLLOUT, 0};
  while (is_behind() && poll(&writable, 1, static_cast<int>(longest.count())) > 0) flush();
}

bool FrameLink::receive() {
  const auto unread = end_ - begin_;
  const auto whole = unread < head_length ? 0 : length_in({&buffer_[begin_], unread});
  if (whole > largest_payload) return false;
  // A terminal's stream never needs more than the least.
  constexpr std::size_t least_room = 16'384;
  const auto room = std::max(2 * (whole + head_length), unread + least_room);
  if (unread == 0 || buffer_.size() - begin_ < room) {
    if (unread > 0) std::memmove(buffer_.data(), &buffer_[begin_], unread);
    begin_ = 0;
    end_ = unread;
    if (buffer_.size() < room) buffer_.resize(room);
  }
  const auto length = recv(socket_.get(), &buffer_[end_], buffer_.size() - end_, MSG_DONTWAIT);
  if (length > 0) end_ += static_cast<std::size_t>(length);
  return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
}

std::optional<Frame> FrameLink::next() {
  const auto unread = std::string_view(buffer_.data(), end_).substr(begin_);
  if (unread.size() < head_length) return std::nullopt;
  const auto length = length_in(unread);
  if (unread.size() - head_length < length) return std::nullopt;
  begin_ += head_length + length;
  return Frame{static_cast<Frame::Kind>(unread.front()), unread.substr(head_length, length)};
}

std::optional<Frame> FrameLink::await(std::chrono::milliseconds longest) {
  drain(longest);
  while (true) {
    if (const auto frame = next()) return frame;
    if (!os::is_readable(socket_.get(), longest) || !receive()) return std::nullopt;
  }
}

}  // namespace tranche::launch

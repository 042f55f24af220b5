#include "cli/streams/stream_input.h"

#include <fcntl.h>
#include <termios.h>

#include "cli/output/terminal.h"
#include "cli/streams/wide_pipe.h"

namespace tranche::cli {

using launch::Frame;

StreamInput::StreamInput(int fd) : fd_(fd), buffer_(launch::largest_data, '\0') {}

void StreamInput::resume(launch::FrameLink& link, std::uint64_t received, std::uint64_t taken,
                         bool is_a_terminal) {
  goes_to_a_terminal_ = is_a_terminal;
  const auto origin = origin_.emplace(origin_.value_or(received));
  note_taken(taken);
  auto lost = std::string_view(untaken_).substr(head_);
  lost.remove_prefix(std::min<std::uint64_t>(received - origin - taken_, lost.size()));
  for (; !lost.empty(); lost.remove_prefix(std::min(lost.size(), launch::largest_data)))
    link.send(Frame::Kind::input, lost.substr(0, launch::largest_data));
  if (has_ended_) link.send(Frame::Kind::end_of_input);
}

int StreamInput::awaited() const {
  const bool is_at_first = taken_ == 0 && !goes_to_a_terminal_;
  if (!origin_ || has_ended_ || sent() - taken_ >= (is_at_first ? 1 : launch::stream_window))
    return -1;
  if (termios settings{}; fd_ == STDIN_FILENO && tcgetattr(fd_, &settings) == 0) {
    // In `tranche run … | less`, the keys are the pager's.
    const bool is_ours = goes_to_a_terminal_ || (settings.c_lflag & ICANON) != 0;
    if (!is_in_foreground() || !is_ours) return -1;
  }
  return fd_;
}

ssize_t StreamInput::peek(char* bytes, std::size_t most) {
#ifdef __linux__
  const auto copy = os::make_pipe();
  if (const auto length = copy ? tee(fd_, copy->write.get(), most, 0) : -1; length > 0) {
    peeked_ = static_cast<std::size_t>(length);
    return read(copy->read.get(), bytes, most);
  }
#endif
  return read(fd_, bytes, most);
}

std::string_view StreamInput::send_some(launch::FrameLink& link) {
  const auto length = sent() == 0 && !goes_to_a_terminal_
                          ? peek(buffer_.data(), launch::first_input)
                          : read(fd_, buffer_.data(), buffer_.size());
  if (length < 0 && (errno == EAGAIN || errno == EINTR)) return {};
  if (length <= 0) {
    has_ended_ = true;
    link.send(Frame::Kind::end_of_input);
    return {};
  }
  const std::string_view bytes(buffer_.data(), static_cast<std::size_t>(length));
  link.send(Frame::Kind::input, bytes);
  untaken_ += bytes;
  return bytes;
}

void StreamInput::note_taken(std::uint64_t position) {
  const auto before = origin_.value_or(position) + taken_;
  if (position <= before) return;
  const auto more = std::min<std::size_t>(position - before, untaken_.size() - head_);
  if (taken_ < launch::largest_data && taken_ + more >= launch::largest_data) widen_pipe(fd_);
  taken_ += more;
  head_ += more;
  if (head_ > untaken_.size() / 2) untaken_.erase(0, std::exchange(head_, 0));
  if (const auto read_there = std::min(more, peeked_); read_there > 0) {
    std::ignore = read(fd_, buffer_.data(), read_there);
    peeked_ -= read_there;
  }
}

void StreamInput::finish(std::uint64_t position) {
  note_taken(position);
  if (sent() > taken_) lseek(fd_, -static_cast<off_t>(sent() - taken_), SEEK_CUR);
}

}  // namespace tranche::cli

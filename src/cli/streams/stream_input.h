#pragma once

#include <cstdint>
#include <string>

#include "launch/frames.h"

namespace tranche::cli {

/// Sends a descriptor's bytes as a command's input, and keeps them until they have been taken.
///
/// What the command never reads is left for the next reader, as far as that can be done: in a file,
/// and on Linux in a pipe. So `while read x; do tranche run …; done` runs for each line.
class StreamInput {
 public:
  /// -1 is no input.
  explicit StreamInput(int fd);

  /// Each time that the stream has been opened, with what the command's side then has.
  void resume(launch::FrameLink& link, std::uint64_t received, std::uint64_t taken,
              bool is_a_terminal);
  /// The descriptor to wait for now, or -1.
  [[nodiscard]] int awaited() const;
  /// Reads once, and returns what it has sent. That lasts until the next call.
  std::string_view send_some(launch::FrameLink& link);
  void note_taken(std::uint64_t position);
  /// The command has ended, having read up to there.
  void finish(std::uint64_t position);

 private:
  /// As `read`, but it leaves the bytes in a pipe where it can.
  ssize_t peek(char* bytes, std::size_t most);
  [[nodiscard]] std::uint64_t sent() const { return taken_ + untaken_.size() - head_; }

  int fd_;
  bool goes_to_a_terminal_ = false;
  bool has_ended_ = false;
  /// The position of our first byte, which is not 0 after another caller's.
  std::optional<std::uint64_t> origin_;
  // These count from there.
  std::uint64_t taken_ = 0;
  /// Sent, and still in the pipe.
  std::size_t peeked_ = 0;
  /// From `head_` on.
  std::string untaken_;
  std::size_t head_ = 0;
  std::string buffer_;
};

}  // namespace tranche::cli

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tranche::kube {

/// Turns a kubelet's streams of one log, whose lines each begin with a time, into that log once. A
/// stream can be asked for only from a whole second, so each repeats the end of the last.
class LogCursor {
 public:
  LogCursor() = default;
  /// From what `saved` gave.
  explicit LogCursor(std::string_view saved);
  [[nodiscard]] std::string saved() const;

  /// With `may_have_missed`, a stream that does not overlap the last is marked as following a gap.
  void begin_stream(bool may_have_missed);
  /// What is new in the next piece of the stream, without the times. A kubelet that cannot read a
  /// log has already answered 200, and ends the stream with an error that has no time. That is left
  /// out.
  std::string take(std::string_view piece);

  /// Empty until there has been a line.
  [[nodiscard]] const std::string& first_time() const { return first_time_; }
  [[nodiscard]] const std::string& last_time() const { return last_time_; }

 private:
  /// Returns what is to come before the line.
  std::string_view begin_line();

  std::string first_time_;
  std::string last_time_;
  /// What has been given of the lines that have the last time.
  std::uint64_t given_ = 0;

  // Of this stream.
  std::string time_;
  bool is_in_time_ = true;
  bool is_in_error_ = false;
  bool is_catching_up_ = false;
  bool may_have_missed_ = false;
  /// What it has had of the lines that have the last time.
  std::uint64_t seen_ = 0;
};

}  // namespace tranche::kube

#pragma once

// A job's log: a header, then a ring that keeps the latest output. One file of bounded size needs
// no rotation, so the server can create it and `init` needs no folder that a user may write.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/quantity.h"
#include "os/fd.h"

namespace tranche::launch {

/// The contents of a new log that keeps the last `capacity` bytes.
std::string empty_log(Bytes capacity);

class LogWriter {
 public:
  /// It goes on from the end.
  explicit LogWriter(os::Fd file);

  /// Output that a full disk has no room for is dropped, since the command matters more than its
  /// log. Readers find a line in its place that says so.
  void append(std::string_view bytes);

 private:
  /// Returns whether there was room for it all.
  bool put(std::string_view bytes);
  bool put_after_gap(std::string_view bytes);
  bool put_header(bool ends_in_gap);

  os::Fd file_;
  std::uint64_t capacity_ = 0;
  std::uint64_t written_ = 0;
  bool in_gap_ = false;
};

struct LogPart {
  /// Where `bytes` begins in all that was ever written. Past the offset that was asked for if that
  /// part is no longer kept.
  std::uint64_t offset = 0;
  std::string bytes;
  /// If this is not what it was, the offsets are another copy's. It is empty where there is one.
  std::string edition;
  /// The command ran, and its log is no longer there.
  bool is_deleted = false;
};

/// Up to `most` bytes from `offset` on. Safe while the log is written, and on any contents.
LogPart read_log(int file, std::uint64_t offset, std::size_t most);

}  // namespace tranche::launch

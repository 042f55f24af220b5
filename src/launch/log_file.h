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
  explicit LogWriter(os::Fd file);

  /// Output that a full disk has no room for is dropped: the command matters more than its log.
  void append(std::string_view bytes);

 private:
  os::Fd file_;
  std::uint64_t capacity_ = 0;
  std::uint64_t written_ = 0;
};

struct LogPart {
  /// Where `bytes` begins in all that was ever written. Past the offset that was asked for if that
  /// part is no longer kept.
  std::uint64_t offset = 0;
  std::string bytes;
};

/// Up to `most` bytes from `offset` on. Safe while the log is written, and on any contents.
LogPart read_log(int file, std::uint64_t offset, std::size_t most);

}  // namespace tranche::launch

#include "launch/log_file.h"

#include <algorithm>

namespace tranche::launch {
namespace {

struct Header {
  std::uint64_t capacity = 0;
  /// In all, ever. It is updated after the bytes that it counts.
  std::uint64_t written = 0;

  [[nodiscard]] std::uint64_t oldest_kept() const { return written - std::min(written, capacity); }
};

/// The most that is written between two updates of the header. The ring is longer than the
/// capacity by this much, so a write in progress never touches what the header says is kept.
constexpr std::uint64_t largest_write = 65536;
constexpr std::uint64_t largest_capacity = std::uint64_t{1} << 50U;

Header read_header(int file) {
  Header header;
  const bool whole = pread(file, &header, sizeof header, 0) == sizeof header;
  return whole && header.capacity <= largest_capacity ? header : Header{};
}

struct Stretch {
  off_t in_file;
  std::size_t length;
};

/// The part of the `length` bytes from `offset` that lies before the ring wraps.
Stretch stretch_at(std::uint64_t capacity, std::uint64_t offset, std::uint64_t length) {
  const auto ring = capacity + largest_write;
  return {static_cast<off_t>(sizeof(Header) + offset % ring),
          std::min(length, ring - offset % ring)};
}

}  // namespace

std::string empty_log(Bytes capacity) {
  const Header header{static_cast<std::uint64_t>(capacity.count), 0};
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

LogWriter::LogWriter(os::Fd file)
    : file_(std::move(file)), capacity_(read_header(file_.get()).capacity) {}

void LogWriter::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto stretch = stretch_at(capacity_, written_, std::min(bytes.size(), largest_write));
    const auto length = pwrite(file_.get(), bytes.data(), stretch.length, stretch.in_file);
    if (length <= 0) return;
    bytes.remove_prefix(static_cast<std::size_t>(length));
    written_ += static_cast<std::uint64_t>(length);
    const Header header{capacity_, written_};
    if (pwrite(file_.get(), &header, sizeof header, 0) < 0) return;
  }
}

LogPart read_log(int file, std::uint64_t offset, std::size_t most) {
  constexpr int tries = 8;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const auto header = read_header(file);
    const auto start = std::clamp(offset, header.oldest_kept(), header.written);
    const auto stretch = stretch_at(header.capacity, start, std::min(most, header.written - start));
    std::string bytes(stretch.length, '\0');
    const auto length = pread(file, bytes.data(), bytes.size(), stretch.in_file);
    bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
    // The writer may have lapped some of it meanwhile.
    const auto lapped = std::max(read_header(file).oldest_kept(), start) - start;
    if (lapped == 0 || lapped < bytes.size()) return {start + lapped, bytes.substr(lapped)};
  }
  return {offset, {}};
}

}  // namespace tranche::launch

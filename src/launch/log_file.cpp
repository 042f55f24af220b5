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

constexpr std::string_view gap_mark =
    "\n[tranche: output is missing here, since the server's disk was full]\n";
/// In the capacity, while there is no room for the mark. It is then read as though it were there.
constexpr std::uint64_t gap_flag = std::uint64_t{1} << 63U;

Header read_header(int file, bool* ends_in_gap = nullptr) {
  Header header;
  const bool whole = pread(file, &header, sizeof header, 0) == sizeof header;
  const bool is_flagged = (header.capacity & gap_flag) != 0;
  header.capacity &= ~gap_flag;
  if (!whole || header.capacity > largest_capacity) return {};
  if (ends_in_gap != nullptr) *ends_in_gap = is_flagged;
  return header;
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
    : file_(std::move(file)),
      capacity_(read_header(file_.get()).capacity),
      written_(read_header(file_.get()).written) {
  (void)read_header(file_.get(), &in_gap_);
}

bool LogWriter::put_header(bool ends_in_gap) {
  const Header header{capacity_ | (ends_in_gap ? gap_flag : 0), written_};
  return pwrite(file_.get(), &header, sizeof header, 0) == sizeof header;
}

bool LogWriter::put(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto stretch =
        stretch_at(capacity_, written_, std::min<std::uint64_t>(bytes.size(), largest_write));
    const auto length = pwrite(file_.get(), bytes.data(), stretch.length, stretch.in_file);
    if (length <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(length));
    written_ += static_cast<std::uint64_t>(length);
    if (!in_gap_ && !put_header(false)) return false;
  }
  return true;
}

/// Both or neither, so that one gap has one mark, which a reader may have been given already.
bool LogWriter::put_after_gap(std::string_view bytes) {
  const auto before = written_;
  if (put(gap_mark) && put(bytes) && put_header(false)) return true;
  written_ = before;
  return false;
}

void LogWriter::append(std::string_view bytes) {
  if (in_gap_) {
    in_gap_ = !put_after_gap(bytes);
  } else if (!put(bytes)) {
    in_gap_ = true;
    put_header(true);
  }
}

LogPart read_log(int file, std::uint64_t offset, std::size_t most) {
  constexpr int tries = 8;
  for (int attempt = 0; attempt < tries; ++attempt) {
    bool ends_in_gap = false;
    const auto header = read_header(file, &ends_in_gap);
    if (ends_in_gap && offset >= header.written) {
      const auto into = std::min<std::uint64_t>(offset - header.written, gap_mark.size());
      return {header.written + into, std::string(gap_mark.substr(into, most))};
    }
    const auto start = std::clamp(offset, header.oldest_kept(), header.written);
    const auto stretch =
        stretch_at(header.capacity, start, std::min<std::uint64_t>(most, header.written - start));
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

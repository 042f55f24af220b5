#include "launch/file_stream.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/text.h"

namespace tranche::launch {
namespace {

constexpr std::size_t largest_piece = std::size_t{1} << 18U;

Result<> send_head(int stream, const char* kind, mode_t mode, std::int64_t length,
                   const std::string& path) {
  if (os::write_all(stream, fmt::format("{1}{0}{2:o}{0}{3}{0}{4}{0}", '\0', kind, mode & 0777U,
                                        length, path)))
    return {};
  return os::cannot("send {}", path);
}

Result<> send_entry(int stream, const os::Path& file, const struct stat& status,
                    const std::string& path) {
  if (S_ISDIR(status.st_mode)) return send_head(stream, "folder", status.st_mode, 0, path);
  if (S_ISLNK(status.st_mode)) {
    std::error_code unreadable;
    const std::string target = read_symlink(file, unreadable);
    TRY(send_head(stream, "link", 0, std::ssize(target), path));
    return os::write_all(stream, target) ? Result<>() : os::cannot("send {}", path);
  }
  if (!S_ISREG(status.st_mode)) return {};
  const auto opened = TRY(os::open_file(file, O_RDONLY));
  TRY(send_head(stream, "file", status.st_mode, status.st_size, path));
  std::string piece(largest_piece, '\0');
  for (auto left = status.st_size; left > 0;) {
    const auto length = read(opened.get(), piece.data(), piece.size());
    if (length <= 0 || !os::write_all(stream, {piece.data(), static_cast<std::size_t>(length)}))
      return os::cannot("send {}", path);
    left -= length;
  }
  return {};
}

class Incoming {
 public:
  explicit Incoming(int stream) : stream_(stream) {}

  /// At least one byte, and at most `most`. They last until the next call.
  Result<std::string_view> some(std::size_t most) {
    if (unread_.empty()) {
      const auto length = read(stream_, buffer_.data(), buffer_.size());
      if (length <= 0) return fail(Code::unavailable, "the copy was cut short.\nRun it again.");
      unread_ = {buffer_.data(), static_cast<std::size_t>(length)};
    }
    const auto taken = unread_.substr(0, most);
    unread_.remove_prefix(taken.size());
    return taken;
  }

  Result<std::string> field() {
    std::string text;
    for (char next = TRY(some(1)).front(); next != '\0'; next = TRY(some(1)).front()) text += next;
    return text;
  }

 private:
  int stream_;
  std::string buffer_ = std::string(largest_piece, '\0');
  std::string_view unread_;
};

/// Nothing is written through a link, which an earlier copy may have left.
Result<> receive_entry(Incoming& incoming, const std::string& kind, mode_t mode, std::size_t length,
                       const os::Path& path, bool is_root) {
  std::error_code absent;
  if (!is_root && is_symlink(path, absent)) unlink(path.c_str());
  if (kind == "folder") {
    if (mkdir(path.c_str(), mode | S_IRWXU) == 0 || is_directory(path, absent)) return {};
    return os::cannot("make {}", printable(path.native()));
  }
  if (kind == "link") {
    std::string target;
    while (target.size() < length) target += TRY(incoming.some(length - target.size()));
    unlink(path.c_str());
    return os::make_link(target, path);
  }
  const auto file = TRY(os::open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode | S_IWUSR));
  while (length > 0) {
    const auto piece = TRY(incoming.some(length));
    if (!os::write_all(file.get(), piece)) return os::cannot("write {}", printable(path.native()));
    length -= piece.size();
  }
  return {};
}

}  // namespace

Result<> send_tree(const os::Path& root, int stream) {
  struct stat status{};
  if (stat(root.c_str(), &status) != 0) return os::cannot("read it");
  TRY(send_entry(stream, root, status, ""));
  if (S_ISDIR(status.st_mode)) {
    std::error_code failure;
    for (std::filesystem::recursive_directory_iterator entry(root, failure), end;
         !failure && entry != end; entry.increment(failure)) {
      if (lstat(entry->path().c_str(), &status) != 0) return os::cannot("read it");
      TRY(send_entry(stream, entry->path(), status, entry->path().lexically_relative(root)));
    }
    if (failure) return fail(Code::internal, "cannot read it: {}", failure.message());
  }
  return send_head(stream, "end", 0, 0, "");
}

Result<std::size_t> receive_tree(int stream, const os::Path& root) {
  Incoming incoming(stream);
  for (std::size_t files = 0;;) {
    const auto kind = TRY(incoming.field());
    const auto mode = parse_integer<mode_t>(TRY(incoming.field()), 8).value_or(0) & 0777U;
    const auto length = parse_integer<std::size_t>(TRY(incoming.field())).value_or(0);
    const os::Path path = TRY(incoming.field());
    if (kind == "end") return files;
    if (path.is_absolute() || std::ranges::count(path, "..") > 0)
      return fail(Code::internal, "the server sent a path that leads outside the copy");
    TRY(receive_entry(incoming, kind, mode, length, path.empty() ? root : root / path,
                      path.empty()));
    if (kind != "folder") ++files;
  }
}

}  // namespace tranche::launch

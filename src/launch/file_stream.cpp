#include "launch/file_stream.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "core/text.h"

namespace tranche::launch {
namespace {

constexpr std::size_t largest_piece = std::size_t{1} << 18U;
constexpr std::size_t longest_field = 16'384;

Result<> send_head(int stream, const char* kind, mode_t mode, std::int64_t length,
                   const std::string& path) {
  if (os::write_all(stream, fmt::format("{1}{0}{2:o}{0}{3}{0}{4}{0}", '\0', kind, mode & 0777U,
                                        length, path)))
    return {};
  return os::cannot("send {}", printable(path));
}

Result<> send_entry(int stream, const os::Path& file, const struct stat& status,
                    const std::string& path, const CopyProgress& progress) {
  if (S_ISDIR(status.st_mode)) return send_head(stream, "folder", status.st_mode, 0, path);
  if (S_ISLNK(status.st_mode)) {
    std::error_code unreadable;
    const std::string target = read_symlink(file, unreadable);
    TRY(send_head(stream, "link", 0, std::ssize(target), path));
    return os::write_all(stream, target) ? Result<>() : os::cannot("send {}", printable(path));
  }
  if (!S_ISREG(status.st_mode)) return {};
  const auto opened = TRY(os::open_file(file, O_RDONLY));
  TRY(send_head(stream, "file", status.st_mode, status.st_size, path));
  auto left = static_cast<std::size_t>(status.st_size);
  for (std::string piece(std::min(left, largest_piece), '\0'); left > 0;) {
    // One that grows meanwhile, as a log does, is sent as long as it was.
    const auto length = read(opened.get(), piece.data(), std::min(left, piece.size()));
    if (length == 0)
      return fail(Code::invalid_state, "{} shrank while it was read", printable(file.native()));
    const auto count = static_cast<std::size_t>(length);
    if (length < 0 || !os::write_all(stream, {piece.data(), count}))
      return os::cannot("send {}", printable(file.native()));
    left -= count;
    if (progress) progress(count);
  }
  return {};
}

struct Head {
  std::string kind;
  mode_t mode = 0;
  std::size_t length = 0;
  os::Path path;
};

Result<Head> head_from(Incoming& incoming) {
  Head head{TRY(incoming.field())};
  head.mode = parse_integer<mode_t>(TRY(incoming.field()), 8).value_or(0) & 0777U;
  head.length = parse_integer<std::size_t>(TRY(incoming.field())).value_or(0);
  head.path = TRY(incoming.field());
  return head;
}

Result<> fill(const os::Fd& file, Incoming& incoming, const Head& head,
              const CopyProgress& progress) {
  for (auto left = head.length; left > 0;) {
    const auto piece = TRY(incoming.some(left));
    if (!os::write_all(file.get(), piece))
      return os::cannot("write {}", printable(head.path.native()));
    left -= piece.size();
    if (progress) progress(piece.size());
  }
  return {};
}

Result<> make_part(int folder, const std::string& part, Incoming& incoming, const Head& head,
                   const CopyProgress& progress) {
  const auto shown = printable(head.path.native());
  if (head.kind == "link") {
    std::string target;
    while (target.size() < std::min(head.length, longest_field))
      target += TRY(incoming.some(head.length - target.size()));
    if (symlinkat(target.c_str(), folder, part.c_str()) == 0) return {};
    return os::cannot("make {}", shown);
  }
  os::Fd file(
      openat(folder, part.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, head.mode | S_IWUSR));
  if (!file) return os::cannot("write {}", shown);
  TRY(fill(file, incoming, head, progress));
  // NFS tells of a full disk only now.
  return close(file.release()) == 0 ? Result<>() : os::cannot("write {}", shown);
}

/// `head.path` is for messages, and its last part is the name in `folder`.
Result<> receive_entry(int folder, Incoming& incoming, const Head& head,
                       const CopyProgress& progress) {
  const auto name = head.path.filename();
  if (head.kind == "folder") {
    struct stat old{};
    const bool exists = fstatat(folder, name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISLNK(old.st_mode)) unlinkat(folder, name.c_str(), 0);
    if (S_ISDIR(old.st_mode) || mkdirat(folder, name.c_str(), head.mode | S_IRWXU) == 0) return {};
    return os::cannot("make {}", printable(head.path.native()));
  }
  const auto part = fmt::format(".tranche-part-{}", getpid());
  unlinkat(folder, part.c_str(), 0);
  auto made = make_part(folder, part, incoming, head, progress);
  if (made && renameat(folder, part.c_str(), folder, name.c_str()) != 0)
    made = os::cannot("write {}", printable(head.path.native()));
  if (!made) unlinkat(folder, part.c_str(), 0);
  return made;
}

/// The receiver chose `root`, so links that lead there are followed.
Result<> receive_root(const os::Path& root, Incoming& incoming, Head head,
                      const CopyProgress& progress) {
  std::error_code absent;
  if (head.kind == "folder" && is_directory(root, absent)) return {};
  // Such as /dev/stdout.
  if (head.kind == "file" && is_other(root, absent))
    return fill(TRY(os::open_file(root, O_WRONLY)), incoming, head, progress);
  head.path = weakly_canonical(absolute(root, absent), absent);
  if (head.kind == "folder" && !head.path.has_filename()) head.path = head.path.parent_path();
  const auto folder = TRY(os::open_file(head.path.parent_path(), O_RDONLY | O_DIRECTORY));
  return receive_entry(folder.get(), incoming, head, progress);
}

Failure leads_outside(const os::Path& path) {
  return fail(Code::invalid_argument,
              "\"{}\" would lead outside the copy.\nCopy it to a new folder.",
              printable(path.native()));
}

}  // namespace

Result<std::string_view> Incoming::some(std::size_t most) {
  if (unread_.empty()) {
    buffer_.resize(largest_piece);
    const auto length = read(stream_, buffer_.data(), buffer_.size());
    if (length <= 0) return fail(Code::unavailable, "the copy was cut short.\nRun it again.");
    unread_ = {buffer_.data(), static_cast<std::size_t>(length)};
  }
  const auto taken = unread_.substr(0, most);
  unread_.remove_prefix(taken.size());
  return taken;
}

Result<std::string> Incoming::field() {
  std::string text;
  for (char next = TRY(some(1)).front(); next != '\0'; next = TRY(some(1)).front()) {
    text += next;
    if (text.size() > longest_field)
      return fail(Code::too_large, "a path in the copy is too long.\nCopy a deeper folder.");
  }
  return text;
}

std::uint64_t size_of_tree(const os::Path& root) {
  std::error_code failure;
  if (is_regular_file(root, failure)) return file_size(root, failure);
  std::uint64_t bytes = 0;
  for (std::filesystem::recursive_directory_iterator entry(root, failure), end;
       !failure && entry != end; entry.increment(failure)) {
    if (struct stat status{}; lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode))
      bytes += static_cast<std::uint64_t>(status.st_size);
  }
  return bytes;
}

Result<std::size_t> send_tree(const os::Path& root, int stream, const CopyProgress& progress) {
  struct stat status{};
  if (stat(root.c_str(), &status) != 0) return os::cannot("read {}", printable(root.native()));
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
    return fail(Code::internal, "{} is no file or folder", printable(root.native()));
  TRY(send_entry(stream, root, status, "", progress));
  std::size_t files = S_ISDIR(status.st_mode) ? 0 : 1;
  if (files == 0) {
    std::error_code failure;
    for (std::filesystem::recursive_directory_iterator entry(root, failure), end;
         !failure && entry != end; entry.increment(failure)) {
      const auto& path = entry->path();
      if (lstat(path.c_str(), &status) != 0) return os::cannot("read {}", printable(path.native()));
      TRY(send_entry(stream, path, status, path.lexically_relative(root), progress));
      if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) ++files;
    }
    if (failure) {
      return fail(Code::internal, "cannot read all of {}: {}", printable(root.native()),
                  failure.message());
    }
  }
  TRY(send_head(stream, "end", 0, 0, ""));
  return files;
}

Result<> send_files(const os::Path& root, const std::vector<std::string>& paths, int stream,
                    const CopyProgress& progress) {
  for (const auto& path : paths) {
    struct stat status{};
    if (lstat((root / path).c_str(), &status) != 0) return os::cannot("read {}", printable(path));
    TRY(send_entry(stream, root / path, status, path, progress));
  }
  return send_head(stream, "end", 0, 0, "");
}

Result<os::Fd> folder_beneath(const os::Path& root, const os::Path& path, bool makes) {
  if (path.is_absolute() || !path.has_filename() || std::ranges::count(path, "..") > 0)
    return leads_outside(path);
  auto folder = TRY(os::open_file(root, O_RDONLY | O_DIRECTORY));
  for (const auto& name : path.parent_path()) {
    struct stat status{};
    if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 && makes)
      mkdirat(folder.get(), name.c_str(), 0777);
    if (S_ISLNK(status.st_mode)) return leads_outside(path);
    folder =
        os::Fd(openat(folder.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder) return os::cannot("write {}", printable((root / path).native()));
  }
  return folder;
}

Result<std::size_t> receive_tree(Incoming& incoming, const os::Path& root,
                                 const CopyProgress& progress) {
  std::size_t files = 0;
  for (bool is_first = true;; is_first = false) {
    auto head = TRY(head_from(incoming));
    if (head.kind == "end") return files;
    if (head.kind != "folder") ++files;
    if (head.path.empty()) {
      // The sender follows a link at the root, and what came after one here would go through it.
      if (!is_first || head.kind == "link") return leads_outside(root);
      TRY(receive_root(root, incoming, head, progress));
      continue;
    }
    const auto folder = TRY(folder_beneath(root, head.path, true));
    head.path = root / head.path;
    TRY(receive_entry(folder.get(), incoming, head, progress));
  }
}

}  // namespace tranche::launch

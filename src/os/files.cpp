#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tranche::os {

Result<Fd> open_file(const Path& path, int flags, mode_t mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) return cannot("open {}", path.native());
  return fd;
}

Result<std::string> read_file(const Path& path) {
  const auto fd = TRY(open_file(path, O_RDONLY));
  return read_to_end(fd.get(), path.native());
}

Result<std::string> read_named_file(const Path& path) {
  auto text = read_file(path);
  if (text) return text;
  return fail(Code::invalid_argument, "{}.\nCheck the path.", text.error().message);
}

Result<std::string> read_to_end(int fd, std::string_view name) {
  constexpr std::size_t largest = std::size_t{64} << 20U;
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (bytes.size() <= largest) {
    const auto length = read(fd, chunk.data(), chunk.size());
    if (length == 0) return bytes;
    if (length < 0) return cannot("read {}", name);
    bytes.append(chunk.data(), static_cast<std::size_t>(length));
  }
  return fail(Code::too_large, "cannot read {}: it is larger than 64 MiB", name);
}

std::optional<int> number_in(const Path& path) {
  return parse_integer<int>(trim(read_file(path).value_or("")));
}

Result<> write_file(const Path& path, std::string_view bytes, mode_t mode) {
  const auto fd = TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode));
  if (fchmod(fd.get(), mode) != 0 || !write_all(fd.get(), bytes)) {
    return cannot("write {}", path.native());
  }
  return {};
}

Result<> write_setting(const Path& path, std::string_view text) {
  if (write_all(TRY(open_file(path, O_WRONLY)).get(), text)) return {};
  return cannot("write {}", path.native());
}

Result<> replace_file(const Path& path, std::string_view bytes, mode_t mode) {
  const Path fresh = path.native() + ".new";
  TRY(write_file(fresh, bytes, mode));
  if (rename(fresh.c_str(), path.c_str()) != 0) return cannot("replace {}", path.native());
  return {};
}

Result<> make_own_folder(const Path& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return cannot("make {}", path.native());
  const auto folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  struct stat status{};
  if (fstat(folder.get(), &status) != 0 || status.st_uid != geteuid()) {
    return fail(Code::permission_denied,
                "{} belongs to another user.\nServe as that user, or choose another --state-dir.",
                path.native());
  }
  if (fchmod(folder.get(), mode) != 0) return cannot("set the mode of {}", path.native());
  return {};
}

Result<> give_to(const Path& path, uid_t owner) {
  if (lchown(path.c_str(), owner, static_cast<gid_t>(-1)) == 0) return {};
  return cannot("give {} to uid {}", path.native(), owner);
}

Result<> make_link(const Path& target, const Path& link) {
  if (symlink(target.c_str(), link.c_str()) == 0 || errno == EEXIST) return {};
  return cannot("make the link {}", link.native());
}

std::vector<std::string> names_in(const Path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

bool is_present(const Path& path) {
  return access(path.c_str(), F_OK) == 0;
}

void remove_tree(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace tranche::os

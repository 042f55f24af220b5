#include "launch/sync.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <map>

#include "core/text.h"

namespace tranche::launch {
namespace {

/// In the copy. It has each path that was sent, and then its two stamps on a line each.
constexpr const char* manifest_name = ".tranche-sync";

/// By path.
using Stamps = std::map<std::string, std::string>;

/// It changes whenever the file does. Empty for what is no file or link.
std::string stamp_of(const os::Path& file) {
  struct stat status{};
  std::error_code gone;
  if (lstat(file.c_str(), &status) != 0) return "";
  if (S_ISLNK(status.st_mode))
    return fmt::format("link {} {}", status.st_ino, read_symlink(file, gone).native());
  if (!S_ISREG(status.st_mode)) return "";
  return fmt::format(
      "{} {:o} {} {}", status.st_size, status.st_mode, status.st_ino,
      static_cast<std::int64_t>(last_write_time(file, gone).time_since_epoch().count()));
}

std::string encoded(const Stamps& stamps) {
  std::string bytes;
  for (const auto& [path, stamp] : stamps) bytes += fmt::format("{1}{0}{2}{0}", '\0', path, stamp);
  return bytes + '\0';
}

Result<Stamps> stamps_from(Incoming& incoming) {
  Stamps stamps;
  for (auto path = TRY(incoming.field()); !path.empty(); path = TRY(incoming.field()))
    stamps[path] = TRY(incoming.field());
  return stamps;
}

Stamps manifest_of(const os::Path& copy) {
  const auto file = os::open_file(copy / manifest_name, O_RDONLY).value_or(os::Fd());
  Incoming incoming(file.get());
  return stamps_from(incoming).value_or(Stamps());
}

/// With the folders that this leaves empty.
void remove_from(const os::Path& copy, os::Path path) {
  for (int flags = 0; !path.empty(); path = path.parent_path(), flags = AT_REMOVEDIR) {
    const auto folder = folder_beneath(copy, path, false);
    if (!folder || unlinkat(folder->get(), path.filename().c_str(), flags) != 0) return;
  }
}

}  // namespace

Result<Synced> send_changes(const os::Path& root, const std::vector<std::string>& paths, int from,
                            int to,
                            const std::function<void(std::uint64_t, std::uint64_t)>& progress) {
  Stamps stamps;
  for (const auto& path : paths) {
    if (auto stamp = stamp_of(root / path); !stamp.empty() && path != manifest_name)
      stamps[path] = std::move(stamp);
  }
  if (!os::write_all(to, encoded(stamps))) return os::cannot("send the list of files");
  Incoming incoming(from);
  Synced synced{TRY(incoming.field()), stamps.size()};
  std::vector<std::string> needed;
  std::uint64_t all = 0;
  for (auto path = TRY(incoming.field()); !path.empty(); path = TRY(incoming.field())) {
    // The other side may ask for nothing else of this machine's.
    if (!stamps.contains(path)) continue;
    all += parse_integer<std::uint64_t>(split(stamps[path], ' ').front()).value_or(0);
    needed.push_back(path);
  }
  synced.files_sent = needed.size();
  TRY(send_files(root, needed, to,
                 [&](std::size_t bytes) { progress(synced.bytes_sent += bytes, all); }));
  return synced;
}

Result<> receive_changes(const os::Path& copy, int from, int to) {
  const auto lock = TRY(os::open_file(copy, O_RDONLY | O_DIRECTORY));
  flock(lock.get(), LOCK_EX);
  Incoming incoming(from);
  const auto listed = TRY(stamps_from(incoming));
  const auto both_stamps = [&](const std::string& path) {
    return listed.at(path) + '\n' + stamp_of(copy / path);
  };
  auto manifest = manifest_of(copy);
  std::erase_if(manifest, [&](const auto& entry) {
    const auto& [path, stamps] = entry;
    if (listed.contains(path)) return false;
    // Not one that a job has written since, nor the sender's own, seen through a shared folder.
    const auto own = stamp_of(copy / path);
    if (stamps.ends_with('\n' + own) && stamps != own + '\n' + own) remove_from(copy, path);
    return true;
  });
  std::vector<std::string> needed;
  auto answer = copy.native() + '\0';
  for (const auto& [path, stamp] : listed) {
    if (stamp == stamp_of(copy / path)) manifest[path] = both_stamps(path);
    if (manifest[path] == both_stamps(path)) continue;
    manifest[path].clear();
    needed.push_back(path);
    answer += path + '\0';
  }
  // Before too, so that what a cut upload has left is sent again.
  TRY(os::replace_file(copy / manifest_name, encoded(manifest), 0600));
  if (!os::write_all(to, answer + '\0')) return os::cannot("ask for the files");
  TRY(receive_tree(incoming, copy));
  for (const auto& path : needed) manifest[path] = both_stamps(path);
  return os::replace_file(copy / manifest_name, encoded(manifest), 0600);
}

}  // namespace tranche::launch

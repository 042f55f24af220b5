#include "programs/init/kept_root.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <set>

#include "core/text.h"
#include "launch/paths.h"
#include "os/files.h"

namespace tranche::init {
namespace {

namespace fs = std::filesystem;

os::Path on_volume(const char* part) {
  return os::Path(launch::disk_folder) / part;
}

std::set<std::string> mount_points() {
  std::set<std::string> points;
  const auto table = os::read_file("/proc/self/mountinfo").value_or("");
  for (const auto line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    std::string point(fields.size() > 4 ? fields[4] : "");
    // A space is written \040.
    for (auto at = point.find('\\'); at != std::string::npos; at = point.find('\\', at + 1))
      point.replace(at, 4, 1, parse_integer<char>(point.substr(at + 1, 3), 8).value_or('?'));
    points.insert(point);
  }
  return points;
}

/// Copies with owners, modes, times and hard links, and leaves out what the runtime has mounted.
class TreeCopier {
 public:
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the image's folders.
  Result<> copy(const os::Path& from, const os::Path& to) {
    struct stat status{};
    if (mounts_.contains(from) || lstat(from.c_str(), &status) != 0) return {};
    std::error_code failure;
    if (S_ISDIR(status.st_mode)) {
      fs::create_directory(to, failure);
      for (const auto& name : os::names_in(from)) TRY(copy(from / name, to / name));
    } else if (S_ISLNK(status.st_mode)) {
      fs::copy_symlink(from, to, failure);
    } else if (S_ISREG(status.st_mode)) {
      const auto& first =
          status.st_nlink > 1
              ? linked_.try_emplace({status.st_dev, status.st_ino}, to).first->second
              : to;
      first == to ? void(fs::copy_file(from, to, failure))
                  : fs::create_hard_link(first, to, failure);
    }
    if (failure) {
      return fail(
          Code::internal,
          "cannot copy {} to its disk: {}.\nGive it a --disk that is larger than its image.",
          printable(from.native()), failure.message());
    }
    std::ignore = lchown(to.c_str(), status.st_uid, status.st_gid);
    if (!S_ISLNK(status.st_mode)) chmod(to.c_str(), status.st_mode);
    const std::array times{status.st_atim, status.st_mtim};
    utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    return {};
  }

 private:
  std::set<std::string> mounts_ = mount_points();
  std::map<std::pair<dev_t, ino_t>, os::Path> linked_;
};

/// `make` fills a path beside it, which gets the name only once it is whole.
Result<> make_whole(const os::Path& path, const auto& make) {
  const os::Path part = path.native() + ".part";
  os::remove_tree(part);
  TRY(make(part));
  syncfs(TRY(os::open_file(path.parent_path(), O_RDONLY)).get());
  if (renameat2(AT_FDCWD, part.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) {
    os::remove_tree(part);
    return {};
  }
  // There is none yet, or the file system cannot swap two.
  const os::Path old = path.native() + ".old.part";
  os::remove_tree(old);
  std::ignore = rename(path.c_str(), old.c_str());
  if (rename(part.c_str(), path.c_str()) != 0) return os::cannot("write {}", path.native());
  os::remove_tree(old);
  return {};
}

Result<> copy_image(const os::Path& root) {
  mkdir(root.c_str(), 0755);
  TreeCopier copier;
  for (const auto* name : launch::kept_folders) {
    const auto from = os::Path("/") / name;
    // The kubelet follows a link such as /bin only if it stays inside the volume.
    std::error_code absent;
    if (const auto real = fs::canonical(from, absent); !absent && real != from) {
      TRY(os::make_link(real.relative_path(), root / name));
    } else {
      TRY(copier.copy(from, root / name));
      mkdir((root / name).c_str(), 0755);
    }
  }
  return {};
}

/// The volume of an instance that has never had a root on it is all workspace.
Result<> make_workspace() {
  const auto workspace = on_volume(launch::kept_workspace);
  mkdir(workspace.parent_path().c_str(), 0755);
  if (mkdir(workspace.c_str(), 0777) == 0) chmod(workspace.c_str(), 0777);
  for (const auto& name : os::names_in(launch::disk_folder)) {
    if (name == workspace.parent_path().filename() || name == "lost+found") continue;
    if (rename(on_volume(name.c_str()).c_str(), (workspace / name).c_str()) != 0)
      return os::cannot("move {} into /workspace", printable(name));
  }
  return {};
}

void give_all_to(uid_t owner) {
  const auto top = on_volume(launch::kept_root).parent_path();
  const auto mark = top / "owner";
  if (os::read_file(mark) == std::to_string(owner)) return;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(top, failure), end; !failure && entry != end;
       entry.increment(failure))
    (void)os::give_to(entry->path(), owner);
  (void)os::replace_file(mark, std::to_string(owner), 0644);
}

/// Those at the top of the root that are not on the volume, or the runtime's. Only root can have
/// written any.
std::vector<std::string> other_names() {
  if (geteuid() != 0) return {};
  const auto mounts = mount_points();
  auto names = os::names_in("/");
  std::erase_if(names, [&](const std::string& name) {
    const auto path = '/' + name;
    const auto next = mounts.lower_bound(path + '/');
    std::error_code absent;
    return name == "tmp" || fs::is_symlink(path, absent) || mounts.contains(path) ||
           (next != mounts.end() && next->starts_with(path + '/'));
  });
  return names;
}

Result<> copy_to_volume(const std::string& name) {
  return make_whole(on_volume(launch::kept_root) / name,
                    [&](const os::Path& part) { return TreeCopier().copy('/' + name, part); });
}

/// `mv /data /old` has only renamed a link, and `ln -s` has made one that is on no volume.
Result<> save_links() {
  const auto root = on_volume(launch::kept_root);
  std::map<std::string, os::Path> renamed;
  for (const auto& name : geteuid() == 0 ? os::names_in("/") : std::vector<std::string>()) {
    std::error_code is_no_link;
    const auto target = fs::read_symlink('/' + name, is_no_link);
    if (is_no_link || target == root / name || std::ranges::count(launch::kept_folders, name) > 0)
      continue;
    if (target.parent_path() != root) {
      TRY(copy_to_volume(name));
    } else if (fs::read_symlink("/" / target.filename(), is_no_link) != target) {
      renamed[name] = target;
    }
  }
  // In two steps, since two may have been swapped.
  const auto between = [&](const std::string& name) { return root / (name + ".renamed"); };
  for (const auto& [name, target] : renamed)
    std::ignore = rename(target.c_str(), between(name).c_str());
  for (const auto& [name, target] : renamed) {
    if (!os::is_present(between(name))) continue;
    os::remove_tree(root / name);
    std::ignore = rename(between(name).c_str(), (root / name).c_str());
  }
  return {};
}

Result<> fill_volume(const std::vector<std::string>& arguments) {
  const auto root = on_volume(launch::kept_root);
  if (!os::is_present(root)) {
    TRY(make_workspace());
    TRY(make_whole(root, copy_image));
  }
  if (arguments.empty()) unlink((root.parent_path() / "owner").c_str());
  if (!arguments.empty()) give_all_to(parse_integer<uid_t>(arguments.front()).value_or(0));
  return {};
}

}  // namespace

Result<int> keep_root(const std::vector<std::string>& arguments) {
  const auto filled = fill_volume(arguments);
  if (filled) return 0;
  (void)os::write_setting("/dev/termination-log", launch::own_words_mark + filled.error().message);
  return launch::own_failure_status;
}

Result<> link_other_folders() {
  const auto root = on_volume(launch::kept_root);
  const auto names = other_names();
  for (const auto& name : names) {
    if (!os::is_present(root / name)) TRY(copy_to_volume(name));
    os::remove_tree('/' + name);
  }
  for (const auto& name : geteuid() == 0 ? os::names_in(root) : names) {
    if (!name.ends_with(".part")) TRY(os::make_link(root / name, '/' + name));
  }
  return {};
}

Result<> save_other_folders() {
  TRY(save_links());
  for (const auto& name : other_names()) TRY(copy_to_volume(name));
  return {};
}

}  // namespace tranche::init

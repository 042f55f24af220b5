// Mounting /etc/ld.so.preload would create it on the host, so a share has its own /etc, of links to
// the host's. Homes may be on NFS with root squashed, or mounted on demand, so trees are bound as
// slaves, and only `init` enters the job's folder.

#include "platform/local/sandbox/host_view.h"

#include <algorithm>
#include <array>

namespace tranche::local {
namespace {

namespace fs = std::filesystem;

/// A sandbox has its own of these, or none.
constexpr std::array withheld{"boot", "dev", "etc", "lost+found", "proc", "run", "sys"};
constexpr std::array system_folders{"bin", "lib", "lib32", "lib64", "opt", "sbin", "tmp", "usr"};

/// All that a job gets of /run: names, accounts and the driver's daemons. The rest has sockets that
/// would start processes outside the sandbox.
constexpr std::array services{
    "/run/systemd/resolve",     "/run/systemd/userdb", "/run/resolvconf",
    "/run/NetworkManager",      "/run/nscd",           "/run/nslcd",
    "/run/samba/winbindd",      "/run/nvidia",         "/run/nvidia-persistenced",
    "/run/nvidia-fabricmanager"};

bool lists(const auto& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

}  // namespace

Result<std::vector<device::Mount>> host_mounts(const os::Path& root,
                                               const std::optional<std::vector<os::Path>>& trees) {
  std::vector<os::Path> folders;
  std::error_code error;
  // An entry knows its type from the listing. A `stat` would hang on a dead NFS mount.
  for (const auto& entry : fs::directory_iterator("/", error)) {
    const auto name = entry.path().filename();
    if (lists(withheld, name)) continue;
    if (entry.is_symlink(error)) {
      TRY(os::make_link(fs::read_symlink(entry, error), root / name));
    } else if (entry.is_directory(error) && (!trees || lists(system_folders, name))) {
      folders.push_back(entry);
    }
  }
  if (trees) folders.insert(folders.end(), trees->begin(), trees->end());
  std::ranges::copy_if(services, std::back_inserter(folders), os::is_present);

  std::vector<device::Mount> mounts;
  mounts.reserve(folders.size());
  for (const auto& folder : folders) mounts.push_back({folder, folder, true});
  return mounts;
}

Result<> build_own_etc(const os::Path& folder, const std::map<std::string, std::string>& files) {
  TRY(os::make_own_folder(folder, 0755));
  for (const auto& [name, text] : files) TRY(os::write_file(folder / name, text));
  for (const auto& name : os::names_in("/etc")) {
    // A link is copied as it is, since programs read some of them: /etc/localtime, for one.
    std::error_code not_a_link;
    const auto target = fs::read_symlink(os::Path("/etc") / name, not_a_link);
    TRY(os::make_link(not_a_link ? os::Path(host_etc) / name : target, folder / name));
  }
  return {};
}

}  // namespace tranche::local

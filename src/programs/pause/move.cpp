#include "programs/pause/move.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "platform/local/container/mounts.h"
#include "platform/local/sandbox/device_rules.h"

namespace tranche::pausing {
namespace {

using Nodes = std::vector<device::Mount>;

Nodes less(Nodes nodes, const Nodes& others) {
  std::erase_if(nodes, [&](const device::Mount& node) {
    return std::ranges::count(others, node.target, &device::Mount::target) > 0;
  });
  return nodes;
}

Result<std::vector<dev_t>> numbers_of(const Nodes& nodes) {
  std::vector<dev_t> numbers;
  for (const auto& node : nodes) {
    struct stat status{};
    if (stat(node.source.c_str(), &status) != 0) return os::cannot("find {}", node.source.native());
    numbers.push_back(status.st_rdev);
  }
  return numbers;
}

/// A container's /dev can hold no node, and the host's may be closed to all but root. So each is
/// made apart, and mounted.
Result<std::vector<os::Fd>> mounts_of(const std::vector<dev_t>& numbers) {
  TRY(local::leave_the_hosts_mounts());
  TRY(local::set_the_stage());
  std::vector<os::Fd> mounts;
  for (const auto number : numbers) {
    const auto name = std::to_string(mounts.size());
    if (mknod(name.c_str(), S_IFCHR, number) != 0 || chmod(name.c_str(), 0666) != 0)
      return os::cannot("make a device node");
    mounts.push_back(TRY(local::detached_mount_of(name)));
  }
  return mounts;
}

/// A container's /dev is its user's, who may have put anything there. So paths are followed inside
/// its own mounts, with the rights of whoever owns that folder.
Result<> enter_as_owner_of_dev(const os::Fd& mounts) {
  struct stat dev{};
  if (setns(mounts.get(), CLONE_NEWNS) != 0 || lstat("/dev", &dev) != 0 ||
      setgroups(0, nullptr) != 0)
    return os::cannot("enter the sandbox's mounts");
  setfsgid(dev.st_gid);
  setfsuid(dev.st_uid);
  umask(022);
  return {};
}

void remove_node(const os::Path& path) {
  umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
  unlink(path.c_str());
}

}  // namespace

Result<> change_cards(const local::Bundle& bundle, const local::SandboxCards& before,
                      const local::SandboxCards& after) {
  const auto cgroup = bundle.cgroup();
  const auto init = bundle.init_pid();
  // One that has ended needs no cards.
  if (!init) return {};
  if (!cgroup) return fail(Code::unavailable, "only a server that is root can change its cards");
  const auto mounts = TRY(os::open_file(fmt::format("/proc/{}/ns/mnt", *init), O_RDONLY));
  const auto leaving = less(before.nodes, after.nodes);
  // So that a later move takes them all away, though this one is cut short.
  auto both = local::SandboxCards{before.uuids, after.nodes};
  both.nodes.insert(both.nodes.end(), leaving.begin(), leaving.end());
  TRY(local::PauseFiles(bundle).record_cards(both));

  // By that record a node may be there or not, so all that it is to have are given afresh.
  const auto numbers = TRY(numbers_of(after.nodes));
  TRY(local::change_device_rules(cgroup->processes, numbers, TRY(numbers_of(leaving))));
  const auto fresh = TRY(mounts_of(numbers));
  TRY(enter_as_owner_of_dev(mounts));
  for (const auto& node : leaving) remove_node(node.target);
  for (auto mount = fresh.begin(); const auto& node : after.nodes) {
    const auto& own = *mount++;
    if (std::error_code absent; is_character_file(symlink_status(node.target, absent))) continue;
    remove_node(node.target);
    TRY(local::attach_as_a_new_file(own, node.target));
  }
  return {};
}

std::vector<cuda::CardPair> pairs_for(const local::SandboxCards& before,
                                      const local::SandboxCards& after) {
  std::vector<cuda::CardPair> pairs;
  pairs.reserve(before.uuids.size());
  for (auto to = after.uuids.begin(); const auto& from : before.uuids)
    pairs.push_back({cuda::uuid_in(from), cuda::uuid_in(*to++)});
  return pairs;
}

}  // namespace tranche::pausing

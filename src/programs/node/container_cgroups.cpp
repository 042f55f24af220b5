#include "programs/node/container_cgroups.h"

#include <sys/stat.h>

#include "os/log.h"
#include "platform/kube/pools/node_state.h"

namespace tranche::node {
namespace {

/// The node's own, whatever cgroup namespace this container has.
constexpr const char* cgroup_mounts = "/proc/1/root/sys/fs/cgroup";

bool is_unified() {
  return os::is_present(os::Path(cgroup_mounts) / "cgroup.controllers");
}

os::Path hierarchy_of(const char* controller) {
  return is_unified() ? os::Path(cgroup_mounts) : os::Path(cgroup_mounts) / controller;
}

/// Its place depends on the kubelet's driver and on the pod's class, and its name on the runtime.
// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than a pod's cgroup.
std::optional<os::Path> find_below(const os::Path& folder, const std::string& pod_uid,
                                   const std::string& container) {
  const auto pod = kube::pod_in_cgroups(folder.filename().native());
  if (!pod.empty() && pod != pod_uid) return std::nullopt;
  for (const auto& name : os::names_in(folder)) {
    const auto path = folder / name;
    if (std::error_code gone; !is_directory(path, gone)) continue;
    if (pod.empty()) {
      if (auto found = find_below(path, pod_uid, container)) return found;
    } else if (name.find(container) != std::string::npos && !name.starts_with("crio-conmon-")) {
      // crun has the processes one further down.
      return os::is_present(path / "container") ? path / "container" : path;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<local::Cgroup> cgroup_of(const std::string& pod_uid, const std::string& container) {
  const auto memory = hierarchy_of("memory");
  const auto found = container.empty() ? std::nullopt : find_below(memory, pod_uid, container);
  if (!found) return std::nullopt;
  return local::Cgroup{*found, *found, hierarchy_of("freezer") / found->lexically_relative(memory)};
}

std::vector<local::Cgroup> cgroups_around(const local::Cgroup& container) {
  std::vector<local::Cgroup> around;
  for (auto folder = container.memory.parent_path(); !kube::pod_in_cgroups(folder.native()).empty();
       folder = folder.parent_path())
    around.push_back({.memory = folder});
  return around;
}

void shelter(pid_t pid) {
  const os::Path top = cgroup_mounts;
  std::vector<os::Path> groups;
  if (is_unified()) {
    mkdir(groups.emplace_back(top / "tranche").c_str(), 0755);
  } else {
    for (const auto& name : os::names_in(top)) groups.push_back(top / name);
  }
  for (const auto& group : groups) {
    if (const auto moved = os::write_setting(group / "cgroup.procs", std::to_string(pid)); !moved)
      log::warning("tranche-pause will not outlive this pod: {}", moved.error().message);
  }
}

}  // namespace tranche::node

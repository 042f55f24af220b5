// A command that is process 1 ignores TERM and INT, and NVML speaks in host pids. So a plain
// sandbox shares the host's pids, and a process belongs to a job by its cgroup.

#include "platform/local/sandbox/oci_config.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "core/json.h"

namespace tranche::local {
namespace {

constexpr std::int64_t cpu_period_us = 100'000;
/// Stops a fork bomb, and nothing else: a data loader on a large server has thousands of threads.
constexpr std::int64_t most_tasks = 32'768;

/// Before 2.0.29, conmon passes on its own exemption from the OOM killer. A job never has one, nor
/// a lower score than the server, which the kernel may not allow.
int oom_score() {
  return std::max(os::number_in("/proc/self/oom_score_adj").value_or(0), 0);
}

/// A server in a container may be root, and still unable to raise a limit.
rlim_t most_locked_memory() {
  rlimit own{};
  getrlimit(RLIMIT_MEMLOCK, &own);
  return geteuid() == 0 && prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) == 1 ? RLIM_INFINITY
                                                                         : own.rlim_max;
}

Json own_mount(const os::Path& target, const char* type, std::vector<std::string> options) {
  return {{"destination", target}, {"type", type}, {"source", type}, {"options", options}};
}

/// As a slave, it gets what the host mounts later, as autofs does with homes, and gives nothing.
Json bind_mount(const device::Mount& mount, bool in_user_namespace) {
  auto options = Json::array({"rbind", "rslave"});
  // A user namespace may not remount what it was given, and has no more right to write these
  // than its user has on the host.
  if (!mount.writable && !in_user_namespace) options.push_back("ro");
  return {{"destination", mount.target},
          {"type", "bind"},
          {"source", mount.source},
          {"options", options}};
}

Json mounts_of(const SandboxSpec& spec) {
  const bool rootless = !spec.limits;
  const bool in_user_namespace = rootless || spec.container_ids;
  auto mounts = Json::array({
      spec.container_ids || spec.hides_other_processes
          ? own_mount("/proc", "proc", {"nosuid", "noexec", "nodev"})
          : bind_mount({"/proc", "/proc", true}, in_user_namespace),
      bind_mount({"/sys", "/sys", true}, in_user_namespace),
      own_mount("/dev", "tmpfs", {"nosuid", "mode=755", "size=64k"}),
      // sshd refuses a terminal that is not of the group `tty`.
      own_mount("/dev/pts", "devpts",
                {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620",
                 rootless ? "gid=0" : "gid=5"}),
      // Its pages count as the job's memory, so this is the only size that needs no tuning.
      own_mount("/dev/shm", "tmpfs",
                {"nosuid", "nodev", "mode=1777", fmt::format("size={}", spec.memory.count)}),
      own_mount("/dev/mqueue", "mqueue", {"nosuid", "noexec", "nodev"}),
      own_mount("/run", "tmpfs", {"nosuid", "nodev", "mode=755", "size=64m"}),
  });
  for (const auto& mount : spec.mounts) mounts.push_back(bind_mount(mount, in_user_namespace));
  for (const auto& folder : spec.scratch_folders) {
    mounts.push_back(own_mount(folder, "tmpfs", {"nosuid", "nodev", "mode=1777", "size=16m"}));
  }
  if (in_user_namespace) {
    for (const auto& node : spec.devices) mounts.push_back(bind_mount(node, in_user_namespace));
  }
  return mounts;
}

/// Gives the sandbox nodes of its own, and denies it every other device by whatever path.
Result<> add_devices(Json& platform, const SandboxSpec& spec) {
  auto& rules = platform["resources"]["devices"];
  rules.push_back({{"allow", false}, {"access", "rwm"}});
  for (const auto& node : spec.devices) {
    struct stat status{};
    if (stat(node.source.c_str(), &status) != 0) return os::cannot("find {}", node.source.native());
    Json device{{"type", S_ISBLK(status.st_mode) ? "b" : "c"},
                {"major", major(status.st_rdev)},
                {"minor", minor(status.st_rdev)}};
    rules.emplace_back(device).update({{"allow", true}, {"access", "rw"}});
    if (spec.container_ids) continue;
    device.update({{"path", node.target}, {"fileMode", 0666}, {"uid", 0}, {"gid", 0}});
    platform["devices"].push_back(device);
  }
  return {};
}

void add_limits(Json& platform, const Limits& limits, Bytes memory) {
  platform["cgroupsPath"] = limits.cgroup_path;
  auto& resources = platform["resources"];
  resources["pids"]["limit"] = most_tasks;
  resources["memory"]["limit"] = memory.count;
  // Memory and swap together, so none of the latter.
  if (limits.limit_swap) resources["memory"]["swap"] = memory.count;
  resources["cpu"]["shares"] =
      std::clamp<std::int64_t>(limits.cpus.count * 1024 / 1000, 2, 262'144);
  if (limits.cpus_are_a_ceiling) {
    resources["cpu"]["period"] = cpu_period_us;
    resources["cpu"]["quota"] = limits.cpus.count * cpu_period_us / 1000;
  }
}

/// Returns what its root may do there: install packages, and little else.
Json add_container_namespaces(Json& platform, const IdMap& ids) {
  for (const auto* type : {"user", "pid"}) platform["namespaces"].push_back({{"type", type}});
  for (const auto& [key, ranges] :
       {std::pair("uidMappings", ids.uids), std::pair("gidMappings", ids.gids)}) {
    for (const auto& range : ranges)
      platform[key].push_back(
          {{"containerID", range.inside}, {"hostID", range.outside}, {"size", range.count}});
  }
  return {"CAP_CHOWN",   "CAP_DAC_OVERRIDE", "CAP_FOWNER",  "CAP_FSETID", "CAP_KILL",
          "CAP_SETFCAP", "CAP_SETGID",       "CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_CHROOT"};
}

}  // namespace

Result<std::string> oci_config(const SandboxSpec& spec) {
  Json process{{"args", spec.arguments},
               {"env", spec.environment},
               {"cwd", "/"},
               {"noNewPrivileges", true},
               {"oomScoreAdj", oom_score()}};
  // Its cgroup is the limit.
  if (spec.locks_memory)
    process["rlimits"].push_back({{"type", "RLIMIT_MEMLOCK"},
                                  {"soft", most_locked_memory()},
                                  {"hard", most_locked_memory()}});
  Json platform{{"rootfsPropagation", "rslave"}, {"maskedPaths", spec.hidden}};
  platform["namespaces"].push_back({{"type", "mount"}});
  platform["namespaces"].push_back({{"type", "ipc"}});
  if (!spec.hostname.empty()) platform["namespaces"].push_back({{"type", "uts"}});
  if (spec.hides_other_processes) platform["namespaces"].push_back({{"type", "pid"}});
  auto capabilities = Json::array();

  const auto& who = spec.identity;
  if (spec.limits) {
    process["user"] = {{"uid", who.uid}, {"gid", who.gid}, {"additionalGids", who.groups}};
    add_limits(platform, *spec.limits, spec.memory);
    TRY(add_devices(platform, spec));
    if (spec.container_ids) capabilities = add_container_namespaces(platform, *spec.container_ids);
  } else {
    process["user"] = {{"uid", 0}, {"gid", 0}};
    platform["namespaces"].push_back({{"type", "user"}});
    platform["uidMappings"].push_back({{"containerID", 0}, {"hostID", geteuid()}, {"size", 1}});
    platform["gidMappings"].push_back({{"containerID", 0}, {"hostID", getegid()}, {"size", 1}});
    // `init` needs it to map the namespace's root back to its owner, and loses it in doing so.
    capabilities.push_back("CAP_SETFCAP");
  }
  for (const auto* set : {"bounding", "effective", "permitted"}) {
    process["capabilities"][set] = capabilities;
  }
  return to_text(Json{{"ociVersion", "1.0.2"},
                      {"process", process},
                      {"hostname", spec.hostname},
                      {"root", {{"path", spec.root}}},
                      {"mounts", mounts_of(spec)},
                      {"linux", platform}});
}

}  // namespace tranche::local

#include "platform/local/sandbox/cgroups.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tranche::local {
namespace {

/// The server's cgroup in the hierarchy that has these mount options, from /proc/self/cgroup.
std::optional<std::pair<std::vector<std::string>, os::Path>> membership_in(
    std::string_view memberships, bool unified, const std::vector<std::string_view>& options) {
  for (const auto line : split(memberships, '\n')) {
    const auto first = line.find(':') + 1;
    const auto second = line.find(':', first);
    const auto controllers = split(line.substr(first, second - first), ',');
    const bool matches =
        controllers.empty() ? unified : std::ranges::count(options, controllers.front()) > 0;
    if (matches) {
      return std::pair(std::vector<std::string>(controllers.begin(), controllers.end()),
                       os::Path(line.substr(second + 1)));
    }
  }
  return std::nullopt;
}

bool put(const os::Path& file, std::string_view text) {
  return os::write_setting(file, text).has_value();
}

}  // namespace

std::vector<pid_t> Cgroup::pids() const {
  std::vector<pid_t> found;
  const auto listed = os::read_file(processes / "cgroup.procs").value_or("");
  for (const auto line : split(listed, '\n')) {
    // 0 stands for a process of another pid namespace.
    if (const auto pid = parse_integer<pid_t>(line); pid && *pid > 0) found.push_back(*pid);
  }
  return found;
}

bool Cgroup::ran_out_of_memory() const {
  for (const auto* file : {"memory.events", "memory.oom_control"}) {
    const auto counters = os::read_file(memory / file).value_or("");
    for (const auto line : split(counters, '\n')) {
      if (line.starts_with("oom_kill ") && line != "oom_kill 0") return true;
    }
  }
  return false;
}

Bytes Cgroup::memory_in_use() const {
  // Under v1 they are rss and shmem. Under v2 the kernel's own memory is counted too.
  constexpr std::array kinds{"rss", "anon", "shmem", "pagetables", "slab_unreclaimable"};
  const auto counters = os::read_file(memory / "memory.stat").value_or("");
  Bytes used;
  for (const auto line : split(counters, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 2 && std::ranges::count(kinds, words[0]) > 0)
      used.count += parse_integer<std::int64_t>(words[1]).value_or(0);
  }
  return used;
}

Bytes Cgroup::memory_limit() const {
  constexpr Bytes none{std::int64_t{1} << 60};
  for (const auto* file : {"memory.max", "memory.limit_in_bytes"}) {
    const auto text = os::read_file(memory / file).value_or("");
    if (const auto limit = parse_integer<std::int64_t>(trim(text)))
      return std::min(Bytes{*limit}, none);
  }
  return none;
}

Result<> Cgroup::limit_memory(Bytes limit) const {
  const auto text = std::to_string(limit.count);
  if (put(memory / "memory.max", text)) return {};
  // Under v1 the limit with swap may never be the lower, so it goes first up and last down.
  const auto with_swap = memory / "memory.memsw.limit_in_bytes";
  put(with_swap, text);
  if (!put(memory / "memory.limit_in_bytes", text)) return os::cannot("change its memory limit");
  put(with_swap, text);
  return {};
}

bool Cgroup::set_frozen(bool frozen) const {
  return put(freezer / "cgroup.freeze", frozen ? "1" : "0") ||
         put(freezer / "freezer.state", frozen ? "FROZEN" : "THAWED");
}

bool Cgroup::is_frozen() const {
  return os::read_file(freezer / "freezer.state") == "FROZEN\n" ||
         os::read_file(freezer / "cgroup.events").value_or("").find("frozen 1") !=
             std::string::npos;
}

Result<Cgroups> Cgroups::find() {
  Cgroups cgroups;
  const auto memberships = TRY(os::read_file("/proc/self/cgroup"));
  const auto mounts = TRY(os::read_file("/proc/self/mountinfo"));
  for (const auto line : split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT_POINT … - TYPE SOURCE OPTIONS
    const auto fields = split(line, ' ');
    if (fields.size() < 10 || !fields[4].starts_with("/sys/fs/cgroup")) continue;
    const auto type = fields[fields.size() - 3];
    if (!type.starts_with("cgroup")) continue;
    auto own = membership_in(memberships, type == "cgroup2", split(fields.back(), ','));
    if (!own) continue;
    cgroups.unified_ = cgroups.unified_ || fields[4] == "/sys/fs/cgroup";
    cgroups.hierarchies_.push_back(
        {std::move(own->first), fields[4], fields[4] / own->second.lexically_relative(fields[3])});
  }
  cgroups.under_systemd_ = os::is_present("/run/systemd/system");
  for (const auto* needed : {"memory", "devices", "pids"}) {
    const auto* hierarchy = cgroups.with(needed);
    if (hierarchy == nullptr || access(hierarchy->mount.c_str(), W_OK) != 0) {
      return fail(Code::unavailable,
                  "found no writable {} cgroup under /sys/fs/cgroup, so jobs cannot be "
                  "isolated.\nServe on the host, or in a privileged container.",
                  needed);
    }
  }
  // Only the machine's true root has no type, and only it may have both processes and limits below.
  if (cgroups.unified_ && os::is_present("/sys/fs/cgroup/cgroup.type") &&
      !os::read_file("/sys/fs/cgroup/cgroup.procs").value_or("").empty()) {
    return fail(Code::unavailable,
                "this is a container with processes in its top cgroup, so jobs can be given no "
                "limits.\nMove them down: cd /sys/fs/cgroup && mkdir init && xargs -n1 "
                "<cgroup.procs >init/cgroup.procs");
  }
  return cgroups;
}

const Cgroups::Hierarchy* Cgroups::with(const std::string& snapshot) const {
  const auto found = std::ranges::find_if(hierarchies_, [&](const Hierarchy& each) {
    return unified_ ? each.controllers.empty() : std::ranges::count(each.controllers, snapshot) > 0;
  });
  return found == hierarchies_.end() ? nullptr : &*found;
}

bool Cgroups::can_limit_swap() const {
  // Under v2 the runtime itself passes over a limit that the kernel lacks.
  return unified_ || os::is_present(with("memory")->own / "memory.memsw.limit_in_bytes");
}

std::string Cgroups::oci_path(const std::string& name) const {
  return fmt::format("{}tranche/{}", unified_ || under_systemd_ ? "/" : "", name);
}

Cgroup Cgroups::named(const std::string& name) const {
  const os::Path path = oci_path(name);
  const auto in = [&](const Hierarchy* hierarchy) {
    return (path.is_absolute() ? hierarchy->mount : hierarchy->own) / path.relative_path();
  };
  return {in(with("devices")), in(with("memory")), in(with(can_freeze() ? "freezer" : "devices"))};
}

Result<> Cgroups::shelter(pid_t pid) const {
  if (!under_systemd_) return {};
  for (const auto& hierarchy : hierarchies_) {
    // systemd follows a unit's processes in v2, or in its own named hierarchy.
    if (!hierarchy.controllers.empty() && hierarchy.controllers.front() != "name=systemd") continue;
    const auto folder = hierarchy.mount / "tranche/monitors";
    mkdir(folder.parent_path().c_str(), 0755);
    mkdir(folder.c_str(), 0755);
    if (!put(folder / "cgroup.procs", std::to_string(pid))) {
      return os::cannot("move a monitor to {}", folder.native());
    }
  }
  return {};
}

}  // namespace tranche::local

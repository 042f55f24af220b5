#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "core/quantity.h"
#include "os/files.h"

namespace tranche::local {

/// One sandbox's cgroup. The OCI runtime makes and removes it.
struct Cgroup {
  /// Where its processes are listed, its memory is counted, and it is frozen. One folder under
  /// cgroups v2.
  os::Path processes;
  os::Path memory;
  os::Path freezer;

  [[nodiscard]] std::vector<pid_t> pids() const;
  [[nodiscard]] bool ran_out_of_memory() const;
  /// What the kernel could not take back by dropping caches.
  [[nodiscard]] Bytes memory_in_use() const;
  /// More than any machine has, if there is none.
  [[nodiscard]] Bytes memory_limit() const;
  [[nodiscard]] Result<> limit_memory(Bytes limit) const;

  /// False if the machine has no freezer. A process in a system call may take a moment to stop.
  [[nodiscard]] bool set_frozen(bool frozen) const;
  [[nodiscard]] bool is_frozen() const;
};

/// Where on this machine Tranche's cgroups go.
///
/// Under systemd, and under cgroups v2, that is /tranche, so that jobs outlive the server's own
/// cgroup. Otherwise it is beneath the server's, so that they stay within its limits.
class Cgroups {
 public:
  /// Fails if the machine has no cgroups that can hold a job.
  static Result<Cgroups> find();

  [[nodiscard]] int version() const { return unified_ ? 2 : 1; }
  [[nodiscard]] bool can_limit_swap() const;
  [[nodiscard]] bool can_freeze() const { return with("freezer") != nullptr; }

  /// The `cgroupsPath` of an OCI configuration.
  [[nodiscard]] std::string oci_path(const std::string& name) const;
  [[nodiscard]] Cgroup named(const std::string& name) const;

  /// Moves a process out of reach of systemd, which ends all that is in a stopping unit's cgroup.
  [[nodiscard]] Result<> shelter(pid_t pid) const;

 private:
  struct Hierarchy {
    /// Empty for cgroups v2.
    std::vector<std::string> controllers;
    os::Path mount;
    /// The server's own cgroup.
    os::Path own;
  };

  [[nodiscard]] const Hierarchy* with(const std::string& snapshot) const;

  std::vector<Hierarchy> hierarchies_;
  bool unified_ = false;
  bool under_systemd_ = false;
};

}  // namespace tranche::local

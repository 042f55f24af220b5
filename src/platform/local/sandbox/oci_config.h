#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"
#include "model/projects/people.h"
#include "platform/local/container/mounts.h"

namespace tranche::local {

struct Limits {
  std::string cgroup_path;
  MilliCpus cpus;
  /// Otherwise `cpus` is only a weight, and idle CPUs are there for the taking.
  bool cpus_are_a_ceiling = false;
  bool limit_swap = false;
};

/// A sandbox, in the terms that an OCI runtime needs.
struct SandboxSpec {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  UnixIdentity identity;
  os::Path root;
  /// In order.
  std::vector<device::Mount> mounts;
  /// Small, empty file systems that the job may write.
  std::vector<os::Path> scratch_folders;
  /// From the host's path to the sandbox's.
  std::vector<device::Mount> devices;
  Bytes memory;
  /// Absent for a rootless sandbox, which has no cgroup.
  std::optional<Limits> limits;
  /// Empty to share the host's.
  std::string hostname;
  /// Present for a container, whose `identity` is then as it is inside.
  std::optional<IdMap> container_ids;
  /// Whether it may lock all its memory, or as much as the server can allow.
  bool locks_memory = false;
  /// Whether it sees only its own processes, as a container does. It needs `limits`.
  bool hides_other_processes = false;
  /// Each is covered up, if it is there.
  std::vector<os::Path> hidden;
};

/// The text of config.json. A sandbox shares the host's pids, and a container has its own. Either
/// has the network of the thread that starts it.
Result<std::string> oci_config(const SandboxSpec& spec);

}  // namespace tranche::local

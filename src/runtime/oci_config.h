#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"
#include "model/people.h"

namespace tranche::runtime {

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
};

/// The text of config.json. The sandbox shares the host's pids, since the driver speaks in those,
/// and its network.
Result<std::string> oci_config(const SandboxSpec& spec);

}  // namespace tranche::runtime

#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"
#include "platform/local/sandbox/bundle.h"
#include "platform/local/sandbox/oci_config.h"
#include "platform/local/sandbox/spool.h"
#include "platform/local/vm/lender.h"

namespace tranche::local {

/// The programs that a sandbox is made with, as absolute paths.
struct Tools {
  os::Path oci_runtime;
  os::Path conmon;
  os::Path init;
  os::Path guard;
  os::Path pauser;
  os::Path vm;
  os::Path port;
  /// Absent if the machine has none.
  std::optional<os::Path> sshd;
};

struct SandboxOptions {
  Tools tools;
  Node node;
  device::Driver driver;
  /// Absent where the server is not root.
  std::optional<Cgroups> cgroups;
  /// Keeps the cgroups of two servers apart.
  std::string server_id;
  std::optional<std::vector<os::Path>> trees;
  /// Devices that every job gets, besides its cards.
  std::vector<os::Path> devices;
  /// Has a folder for each instance, which lasts as long as that does.
  os::Path instances;
  /// What images' layers are relative to.
  os::Path layers;
  os::Path vm_images;
  /// Null where no VM is run.
  Lender* lender = nullptr;
  std::string cuda_library;
  Duration pause_timeout{};

  /// One that the operator has taken off the list may hold something else by now.
  [[nodiscard]] bool lists_disk(const std::string& path) const {
    return std::ranges::count(node.local_disks, path, &LocalDisk::path) > 0;
  }
  [[nodiscard]] Result<> check_lists_disk(const std::string& path) const;
};

/// What one attempt is made from.
struct Blueprint {
  const Job& job;
  const Grant& grant;
  const Bundle& bundle;
  const SandboxOptions& options;
  const Spool& spool;
  /// The folder that all sandboxes have for their root.
  os::Path shared_root;
  /// Run with the job's command as its arguments, in place of `init`.
  std::optional<os::Path> probe;
  /// As in its plan.
  bool output_is_new = false;
};

/// It records the cgroup that they will make. Absent where the server is not root.
Result<std::optional<Limits>> limits_for(const Blueprint& blueprint);

/// Writes all that the OCI runtime and `init` read. For a job with a container spec it also mounts
/// things, so the calling thread must have left the host's mounts.
Result<> build(const Blueprint& blueprint);

}  // namespace tranche::local

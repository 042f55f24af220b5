#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/fleet/node.h"
#include "model/jobs/job.h"
#include "os/files.h"

namespace tranche::device {

struct Mount {
  os::Path source;
  os::Path target;
  bool writable = false;
};

/// Where a driver's parts are. The defaults are NVIDIA's, whose libraries a sandbox shares with the
/// host.
struct Driver {
  std::string nvml_library = "libnvidia-ml.so.1";
  os::Path device_folder = "/dev";
  /// Gives the device number of each MIG capability.
  os::Path capability_table = "/proc/driver/nvidia-caps/mig-minors";
  /// Gives the major number of each module.
  os::Path device_table = "/proc/devices";
  /// Where the system that has the driver is seen. Absent for the stand-in, which has no modules.
  std::optional<os::Path> root;
  std::vector<Mount> mounts;
  /// NAME=FOLDER, put before a job's own list of folders.
  std::vector<std::string> search_first;
  /// Libraries that must be loaded after the guard and before libc.
  std::vector<std::string> beneath_guard;
  /// What a container is given, with targets relative to its folder for the driver.
  std::vector<Mount> files;
  std::vector<os::Path> programs;
  /// The same for what must be at a place of its own, which is its target.
  std::vector<Mount> manifests;
  /// A card's minor number as it is now, since one that comes back from a VM may have another.
  /// May be empty.
  std::function<int(const Card&)> minor_of;
  os::Path sysfs = "/sys";
  os::Path kernel_log = "/dev/kmsg";

  [[nodiscard]] int present_minor_of(const Card& card) const {
    return minor_of ? minor_of(card) : card.minor;
  }
  [[nodiscard]] os::Path node_of(const Card& card) const;
  [[nodiscard]] os::Path node_of_capability(int number) const;
};

/// What slices are inside an instance, whatever runs it, besides the driver's files.
struct Injection {
  std::vector<Mount> device_nodes;
  /// What the guard allows on each card. Absent unless they are shares.
  std::optional<Bytes> memory_cap;
};

/// Fails if a slice's card has left the node, or a device node that CUDA needs cannot be made.
Result<Injection> injection_for(const std::vector<Slice>& slices, const Node& node,
                                const Driver& driver);

/// Managed memory is a mapping of the driver's nvidia-uvm device. `maps` is a process's file of
/// that name.
Bytes managed_memory_in(std::string_view maps);

/// The other processes that have a card open, as "pid 12 (name)". Daemons hold one with no memory
/// on it, so the driver does not list them.
std::vector<std::string> holders_of(const os::Path& device_node);
std::string process_named(int pid, std::string_view program);

}  // namespace tranche::device

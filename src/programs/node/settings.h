#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/kube_settings.h"
#include "os/files.h"

namespace tranche::node {

/// deploy/helm/tranche/values.yaml explains each.
struct Settings {
  /// The node's, from TRANCHE_NODE.
  std::string name;
  kube::Access access;
  std::string own_space = "tranche";
  std::string jobs_space = "tranche-jobs";
  bool only_watches = false;
  /// The only folders and block devices that it gives a pod, whatever that asks for.
  std::vector<std::string> trees;
  std::vector<std::string> local_disks;

  // Each of these is at the same path on the node and in the pod.
  os::Path state_folder = "/var/lib/tranche";
  os::Path kubelet_folder = "/var/lib/kubelet";
  /// The kubelet keeps this one where it is, whatever its own folder.
  os::Path device_plugins_folder = "/var/lib/kubelet/device-plugins";
  os::Path cdi_folder = "/var/run/cdi";

  /// Where the driver is installed on the node, and where the pod sees that.
  os::Path driver_root = "/";
  os::Path driver_mount = "/driver-root";
  /// Describes simulated cards to serve in place of the driver's.
  std::optional<os::Path> demo;

  bool may_change_mig_mode = false;
  bool reads_cdi = false;
  bool has_dra = true;
  /// Run when a change of MIG mode waits for a reboot. May be empty.
  std::vector<std::string> reboot;
  Duration retest_after = std::chrono::minutes(1);
  std::optional<std::string> metrics;

  static Result<Settings> load(const os::Path& file);
};

}  // namespace tranche::node

#pragma once

// What libvirt and cloud-init are told of a VM. These only make text.

#include <map>
#include <string>
#include <vector>

#include "device/loan.h"
#include "model/instances/guest_size.h"
#include "model/jobs/job.h"

namespace tranche::local {

/// What was found or done on the host for one run.
struct Fittings {
  device::Loan loan;
  /// For each of its local disks: whether it is a block device, and not a file.
  std::vector<bool> local_disks;
  /// By NUMA node: its CPUs, as "0-15,32-47".
  std::map<int, std::string> numa_nodes;
};

/// The grant's, unless the node's CPUs and memory are simulated.
GuestSize guest_size_of(const Grant& grant, const Node& node);

/// The same for the same text.
std::string uuid_from(const std::string& text);

/// For a job that is a VM's run, and has been granted its slices. Its paths are as in its sandbox.
std::string domain_xml(const Job& job, const Node& node, const Fittings& fittings);

/// By name: the files of cloud-init's NoCloud disk.
std::map<std::string, std::string> seed_files(const ContainerSpec& container);

}  // namespace tranche::local

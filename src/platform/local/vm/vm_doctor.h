#pragma once

#include <vector>

#include "model/fleet/check.h"
#include "model/fleet/node.h"
#include "os/files.h"

namespace tranche::local {

/// What VMs need: libvirt, KVM, the IOMMU, VFIO, and a group of its own for each card. None of
/// that is needed for anything else, so nothing is worse than a warning.
std::vector<Check> examine_vms(const Node& node, const os::Path& sysfs);

}  // namespace tranche::local

#pragma once

#include <string>
#include <vector>

#include "model/fleet/node.h"
#include "os/files.h"

namespace tranche::device {

/// vGPUs, as the kernel's mediated devices. A card is known by its PCI address.
class MdevBus {
 public:
  explicit MdevBus(os::Path sysfs) : sysfs_(std::move(sysfs)) {}

  /// From the smallest. None unless the card's driver is the vGPU manager.
  [[nodiscard]] std::vector<VgpuType> types_of(const std::string& card) const;
  [[nodiscard]] os::Path folder_of(const std::string& uuid) const {
    return sysfs_ / "bus/mdev/devices" / uuid;
  }

  // Both need root, and do nothing if it is already so.
  [[nodiscard]] Result<> create(const std::string& card, const std::string& type,
                                const std::string& uuid) const;
  [[nodiscard]] Result<> remove(const std::string& uuid) const;

 private:
  /// One for each type, of the card and of each of its SR-IOV functions.
  [[nodiscard]] std::vector<os::Path> offers_of(const std::string& card) const;

  os::Path sysfs_;
};

}  // namespace tranche::device

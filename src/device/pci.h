#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/fleet/node.h"
#include "os/files.h"

namespace tranche::device {

inline constexpr const char* vfio_driver = "vfio-pci";

/// "0000:3b:00.0" for NVML's "00000000:3B:00.0", or for "3b:00.0". Absent if it is no address.
std::optional<std::string> pci_address(std::string_view text);
/// One that no device has, if the driver gave none.
std::string address_of(const Card& card);

/// The number of the IOMMU group of the device that has this folder in sysfs.
std::optional<int> iommu_group_of(const os::Path& device);

/// PCI functions, by address.
class PciBus {
 public:
  explicit PciBus(const os::Path& sysfs) : bus_(sysfs / "bus/pci") {}

  [[nodiscard]] os::Path folder_of(const std::string& address) const {
    return bus_ / "devices" / address;
  }
  /// Empty if it has none.
  [[nodiscard]] std::string driver_of(const std::string& address) const;
  [[nodiscard]] bool has_vfio() const { return os::is_present(bus_ / "drivers" / vfio_driver); }

  /// All that must go to a VM with `wanted`: a card's sound and USB functions too. It fails, with
  /// one line, if their IOMMU groups hold anything else but bridges.
  [[nodiscard]] Result<std::vector<std::string>> with_their_groups(
      const std::vector<std::string>& wanted) const;

  // Both are safe to repeat after a crash at any point of either. They need root, and a driver
  // can make them hang.
  [[nodiscard]] Result<> move_to_vfio(const std::string& address) const;
  /// Resets it first, if VFIO has it. `driver` is the one that it had.
  [[nodiscard]] Result<> move_back(const std::string& address, const std::string& driver) const;

 private:
  /// Its class and subclass.
  [[nodiscard]] std::string class_of(const std::string& address) const;

  os::Path bus_;
};

}  // namespace tranche::device

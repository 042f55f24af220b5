#include "device/pci.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tranche::device {
namespace {

constexpr std::string_view bridge = "0604";
/// Sound, USB, and the controller of a USB-C port.
constexpr std::array<std::string_view, 3> parts_of_a_card{"0403", "0c03", "0c80"};

std::string end_of_link(const os::Path& link) {
  std::error_code none;
  return read_symlink(link, none).filename();
}

std::string slot_of(const std::string& address) {
  return address.substr(0, address.rfind('.'));
}

}  // namespace

std::optional<std::string> pci_address(std::string_view text) {
  auto parts = split(trim(text), ':');
  if (parts.size() == 2) parts.insert(parts.begin(), "0");
  const auto last = split(parts.size() == 3 ? parts[2] : "", '.');
  if (last.size() != 2) return std::nullopt;
  const auto domain = parse_integer<std::uint32_t>(parts[0], 16);
  const auto bus = parse_integer<std::uint8_t>(parts[1], 16);
  const auto slot = parse_integer<std::uint8_t>(last[0], 16);
  const auto function = parse_integer<std::uint8_t>(last[1], 8);
  if (!domain || !bus || !slot || !function) return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *slot, *function);
}

std::string address_of(const Card& card) {
  return pci_address(card.pci_bus_id).value_or("?");
}

std::optional<int> iommu_group_of(const os::Path& device) {
  return parse_integer<int>(end_of_link(device / "iommu_group"));
}

std::string PciBus::driver_of(const std::string& address) const {
  return end_of_link(folder_of(address) / "driver");
}

std::string PciBus::class_of(const std::string& address) const {
  return os::read_file(folder_of(address) / "class").value_or("0x").substr(2, 4);
}

Result<std::vector<std::string>> PciBus::with_their_groups(
    const std::vector<std::string>& wanted) const {
  auto all = wanted;
  for (const auto& address : wanted) {
    if (!os::is_present(folder_of(address)))
      return fail(Code::unavailable, "the machine has no PCI device {}", address);
    const auto group = iommu_group_of(folder_of(address));
    if (!group) return fail(Code::unavailable, "the machine's IOMMU is off");
    for (const auto& other : os::names_in(folder_of(address) / "iommu_group/devices")) {
      if (std::ranges::count(all, other) > 0 || class_of(other) == bridge) continue;
      if (std::ranges::count(wanted, slot_of(other), slot_of) > 0 &&
          std::ranges::count(parts_of_a_card, class_of(other)) > 0) {
        all.push_back(other);
        continue;
      }
      const auto driver = driver_of(other);
      return fail(Code::unavailable, "IOMMU group {} cannot be split, and also has {} ({})", *group,
                  other, driver.empty() ? "with no driver" : "driven by " + driver);
    }
  }
  std::ranges::sort(all);
  return all;
}

Result<> PciBus::move_to_vfio(const std::string& address) const {
  const auto driver = driver_of(address);
  if (driver == vfio_driver) return {};
  // First, so that no other driver can take it in between.
  TRY(os::write_setting(folder_of(address) / "driver_override", vfio_driver));
  if (!driver.empty()) TRY(os::write_setting(folder_of(address) / "driver/unbind", address));
  TRY(os::write_setting(bus_ / "drivers_probe", address));
  if (driver_of(address) == vfio_driver) return {};
  return fail(Code::unavailable, "{} does not take {}", vfio_driver, address);
}

Result<> PciBus::move_back(const std::string& address, const std::string& driver) const {
  if (driver == vfio_driver) return {};
  const auto folder = folder_of(address);
  const bool is_lent = driver_of(address) == vfio_driver;
  // Where it has no reset of its own, VFIO has reset its bus on being closed.
  if (is_lent && os::is_present(folder / "reset")) TRY(os::write_setting(folder / "reset", "1"));
  TRY(os::write_setting(folder / "driver_override", "\n"));
  if (is_lent) TRY(os::write_setting(folder / "driver/unbind", address));
  if (driver.empty() || !driver_of(address).empty()) return {};
  TRY(os::write_setting(bus_ / "drivers_probe", address));
  if (driver_of(address) == driver) return {};
  return fail(Code::unavailable, "{} does not take {} back", driver, address);
}

}  // namespace tranche::device

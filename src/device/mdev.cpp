#include "device/mdev.h"

#include <algorithm>

#include "core/text.h"
#include "device/pci.h"

namespace tranche::device {
namespace {

/// "M60-1Q" of "GRID M60-1Q".
std::string type_in(const os::Path& offer) {
  const std::string name(trim(os::read_file(offer / "name").value_or("")));
  return name.substr(name.rfind(' ') + 1);
}

/// `description` reads "num_heads=2, framebuffer=1024M, max_instance=8".
std::optional<int> figure_in(std::string_view description, std::string_view key) {
  for (const auto entry : split(description, ',')) {
    const auto parts = split(trim(entry), '=');
    if (parts.size() == 2 && parts[0] == key)
      return parse_integer<int>(parts[1].substr(0, parts[1].find('M')));
  }
  return std::nullopt;
}

}  // namespace

std::vector<os::Path> MdevBus::offers_of(const std::string& card) const {
  const auto device = PciBus(sysfs_).folder_of(card);
  std::vector parents{device};
  for (const auto& name : os::names_in(device)) {
    if (name.starts_with("virtfn")) parents.push_back(device / name);
  }
  std::vector<os::Path> offers;
  for (const auto& parent : parents) {
    for (const auto& name : os::names_in(parent / "mdev_supported_types"))
      offers.push_back(parent / "mdev_supported_types" / name);
  }
  return offers;
}

std::vector<VgpuType> MdevBus::types_of(const std::string& card) const {
  std::vector<VgpuType> types;
  for (const auto& offer : offers_of(card)) {
    const auto name = type_in(offer);
    if (vgpu_named(types, name) != nullptr) continue;
    const auto description = os::read_file(offer / "description").value_or("");
    const int mebibytes = figure_in(description, "framebuffer").value_or(0);
    const int most = figure_in(description, "max_instance").value_or(0);
    if (mebibytes > 0 && most > 0) types.push_back({name, mib(mebibytes), most});
  }
  std::ranges::sort(types, {}, [](const VgpuType& it) { return std::tie(it.memory, it.name); });
  return types;
}

Result<> MdevBus::create(const std::string& card, const std::string& type,
                         const std::string& uuid) const {
  if (os::is_present(folder_of(uuid))) return {};
  for (const auto& offer : offers_of(card)) {
    if (type_in(offer) == type && os::number_in(offer / "available_instances") > 0)
      return os::write_setting(offer / "create", uuid);
  }
  return fail(
      Code::unavailable,
      "{} has no room for a vGPU {}.\nAsk an administrator to look for vGPUs that were made "
      "outside Tranche, in /sys/bus/mdev/devices.",
      card, type);
}

Result<> MdevBus::remove(const std::string& uuid) const {
  if (!os::is_present(folder_of(uuid))) return {};
  return os::write_setting(folder_of(uuid) / "remove", "1");
}

}  // namespace tranche::device

#include "platform/local/vm/vm_doctor.h"

#include <algorithm>

#include "core/text.h"
#include "device/pci.h"
#include "os/process.h"
#include "platform/local/vm/vm.h"

namespace tranche::local {
namespace {

Check well(const char* name, std::string message) {
  return {name, Check::Status::ok, std::move(message)};
}

Check amiss(const char* name, std::string message) {
  return {name, Check::Status::warning, std::move(message)};
}

Check examine_programs(const Node& node) {
  if (node.only_uid) return amiss("libvirt", "only root can run VMs.\nFor those, serve as root.");
  const auto missing = missing_vm_packages();
  if (missing.empty()) return well("libvirt", "it is there, with QEMU and UEFI");
  return amiss(
      "libvirt",
      fmt::format("VMs need programs that are missing.\nFor those: sudo apt-get install {}",
                  join(missing, " ")));
}

Check examine_kvm(const Node& node) {
  if (node.hypervisor.has_kvm) return well("kvm", "guests run on the processor itself");
  return amiss("kvm",
               "there is none, so guests are emulated, and slow.\nTurn on VT-x or AMD-V in the "
               "firmware, load kvm_intel or kvm_amd, and restart the server.");
}

Check examine_iommu(const os::Path& sysfs) {
  if (!os::names_in(sysfs / "kernel/iommu_groups").empty()) return well("iommu", "it is on");
  return amiss("iommu",
               "it is off, so no card can go to a VM.\nTurn on VT-d or AMD-Vi in the firmware, add "
               "intel_iommu=on to an Intel kernel's command line, and reboot.");
}

Check examine_vfio(const os::Path& sysfs) {
  if (device::PciBus(sysfs).has_vfio()) return well("vfio", "vfio-pci is loaded");
  const auto modprobe = os::find_program("modprobe");
  const auto found =
      os::run({modprobe.value_or("/sbin/modprobe"), "--dry-run", device::vfio_driver});
  if (found && found->status == 0) return well("vfio", "vfio-pci is loaded when it is needed");
  return amiss("vfio",
               "the kernel has no vfio-pci, so no card can go to a VM.\nInstall its modules, or a "
               "kernel with CONFIG_VFIO_PCI.");
}

void add_groups(std::vector<Check>& checks, const Node& node) {
  const auto before = checks.size();
  for (std::size_t index = 0; index < node.cards.size(); ++index) {
    const auto& passthrough = node.cards[index].passthrough;
    if (!passthrough.iommu_group || passthrough.serves_only_vgpus) continue;
    const auto in_its_group =
        std::ranges::count(node.cards, passthrough.iommu_group,
                           [](const Card& card) { return card.passthrough.iommu_group; });
    if (passthrough.obstacle.empty() && in_its_group == 1) continue;
    checks.push_back(amiss(
        "iommu group",
        fmt::format("card {} {}.\nTurn on ACS in the firmware, or move it to another slot.", index,
                    passthrough.obstacle.empty()
                        ? fmt::format("goes to a VM only with the other cards of group {}",
                                      *passthrough.iommu_group)
                        : "cannot go to a VM: " + passthrough.obstacle)));
  }
  if (checks.size() == before)
    checks.push_back(well("iommu group", "each card can go to a VM by itself"));
}

}  // namespace

std::vector<Check> examine_vms(const Node& node, const os::Path& sysfs) {
  std::vector checks{examine_programs(node), examine_kvm(node)};
  if (std::ranges::none_of(node.cards, &Passthrough::has_device, &Card::passthrough)) {
    for (const auto* name : {"iommu", "vfio"})
      checks.push_back(well(name, "not needed, since a simulated card gives a VM no device"));
    return checks;
  }
  const auto iommu = examine_iommu(sysfs);
  checks.insert(checks.end(), {iommu, examine_vfio(sysfs)});
  if (iommu.status == Check::Status::ok) add_groups(checks, node);
  return checks;
}

}  // namespace tranche::local

#include "device/loan.h"

#include <set>

#include "core/json.h"
#include "device/mdev.h"
#include "device/pci.h"
#include "os/process.h"

namespace tranche::device {

Result<Loan> Loan::read(const os::Path& record) {
  const auto document = parse_json(TRY(os::read_file(record)));
  if (!document.is_object()) return fail(Code::internal, "{} is damaged", record.native());
  Loan loan{.functions = document.at("functions")};
  for (const auto& [uuid, vgpu] : document.at("vgpus").items())
    loan.vgpus[uuid] = {vgpu.at("card"), vgpu.at("type")};
  return loan;
}

Result<> Loan::write(const os::Path& record) const {
  Json document{{"functions", functions}, {"vgpus", Json::object()}};
  for (const auto& [uuid, vgpu] : vgpus)
    document["vgpus"][uuid] = {{"card", vgpu.card}, {"type", vgpu.type}};
  return os::replace_file(record, to_text(document), 0600);
}

Result<> Loan::lend(const os::Path& sysfs) const {
  const PciBus pci(sysfs);
  if (const auto modprobe = os::find_program("modprobe");
      modprobe && !functions.empty() && !pci.has_vfio())
    (void)os::run({*modprobe, vfio_driver});
  if (!functions.empty() && !pci.has_vfio())
    return fail(Code::unavailable, "the kernel has no {} module", vfio_driver);
  for (const auto& [address, driver] : functions) TRY(pci.move_to_vfio(address));
  for (const auto& [uuid, vgpu] : vgpus) TRY(MdevBus(sysfs).create(vgpu.card, vgpu.type, uuid));
  return {};
}

Result<> Loan::take_back(const os::Path& sysfs) const {
  Result<> outcome;
  const auto note = [&](const Result<>& step) {
    if (outcome) outcome = step;
  };
  for (const auto& [uuid, vgpu] : vgpus) note(MdevBus(sysfs).remove(uuid));
  for (const auto& [address, driver] : functions) note(PciBus(sysfs).move_back(address, driver));
  return outcome;
}

Result<std::vector<os::Path>> Loan::device_nodes(const os::Path& sysfs) const {
  std::set<os::Path> nodes;
  const auto add = [&](const os::Path& device) -> Result<> {
    const auto group = iommu_group_of(device);
    if (!group) return fail(Code::unavailable, "{} is in no IOMMU group", device.native());
    nodes.insert({"/dev/vfio/vfio", fmt::format("/dev/vfio/{}", *group)});
    return {};
  };
  for (const auto& [address, driver] : functions) TRY(add(PciBus(sysfs).folder_of(address)));
  for (const auto& [uuid, vgpu] : vgpus) TRY(add(MdevBus(sysfs).folder_of(uuid)));
  return std::vector(nodes.begin(), nodes.end());
}

void survey_passthrough(std::vector<Card>& cards, const os::Path& sysfs) {
  const PciBus pci(sysfs);
  for (auto& card : cards) {
    auto& passthrough = card.passthrough;
    passthrough.vgpus = MdevBus(sysfs).types_of(address_of(card));
    passthrough.serves_only_vgpus = passthrough.has_device && !passthrough.vgpus.empty();
    if (passthrough.has_device)
      passthrough.iommu_group = iommu_group_of(pci.folder_of(address_of(card)));
  }
  for (auto& card : cards) {
    if (!card.passthrough.has_device) continue;
    std::vector<std::string> together;
    for (const auto& other : cards) {
      if (&other == &card || (other.passthrough.iommu_group &&
                              other.passthrough.iommu_group == card.passthrough.iommu_group))
        together.push_back(address_of(other));
    }
    if (const auto all = pci.with_their_groups(together); !all)
      card.passthrough.obstacle = all.error().message;
  }
}

}  // namespace tranche::device

#include "control/instances/vms.h"

#include <algorithm>

#include "core/text.h"
#include "model/instances/guest_size.h"

namespace tranche::control {
namespace {

std::optional<std::string> note_on_drivers(const Instance& instance, const Guest& guest,
                                           std::span<const FlexibleGpu> gpus) {
  if (gpus.empty()) return std::nullopt;
  const auto& rules = instance.size.guest;
  const auto has = [&](const char* mark) { return std::ranges::count(guest.drivers, mark) > 0; };
  const bool needs_grid = gpus.front().kind == SliceKind::vgpu || rules.driver == "grid";
  // GRID's drives a whole card too.
  const bool has_one =
      (has("grid") && rules.driver != "datacenter") || (has("datacenter") && !needs_grid);
  std::vector<std::string> missing;
  if (!has_one || rules.always_tells_of_driver)
    missing.emplace_back(needs_grid ? "NVIDIA's GRID driver" : "NVIDIA's data-centre driver");
  if (rules.has_sriov && !has("sriov")) missing.emplace_back("the SR-IOV driver, 20.4.1 or later");
  if (missing.empty()) return std::nullopt;
  auto sentences = rules.driver_notes;
  sentences.insert(
      sentences.begin(),
      fmt::format("unless it is there already, install {} in the guest.", join(missing, " and ")));
  return join(sentences, " ");
}

void add_notes_on_host(std::vector<std::string>& notes, const Size& size,
                       std::span<const FlexibleGpu> gpus, const Node& node) {
  const auto& host = node.hypervisor;
  if (!host.has_kvm)
    notes.emplace_back("the server has no KVM, so the guest is emulated: slow, and with one vCPU.");
  if (!gpus.empty() &&
      std::ranges::none_of(node.cards, &Passthrough::has_device, &Card::passthrough))
    notes.emplace_back("its GPUs are simulated, so the guest has no device for them.");
  const auto [vcpus, memory] = GuestSize{size.vcpus, size.memory}.on(host);
  if ((host.has_kvm && vcpus < size.vcpus) || memory < size.memory) {
    notes.push_back(fmt::format(
        "the server's CPUs and memory are simulated, so the guest really has {} and {}.",
        counted(static_cast<std::size_t>(vcpus), "vCPU"), to_text(memory)));
  }
  if (size.guest.has_sriov && host.network_functions.empty())
    notes.emplace_back("the server lists no SR-IOV function, so it has only its virtual network.");
}

}  // namespace

Result<> check_guest_suits(const Instance& instance) {
  const auto* guest = instance.container.guest();
  if (guest == nullptr) return {};
  const auto& size = instance.size;
  const auto& systems = size.guest.operating_systems;
  if (!systems.empty() && std::ranges::count(systems, letters_of(guest->os), letters_of) == 0) {
    return fail(Code::invalid_argument,
                "size {} runs {}, and this image has {}.\nChoose another image or size, or ask an "
                "administrator to add it to the size's more_operating_systems.",
                size.name, join(systems, ", "), guest->os);
  }
  const auto disk = instance.container.disk;
  const auto least = std::max(size.guest.least_disk.value_or(Bytes{}), guest->disk);
  if (disk >= least) return {};
  return fail(Code::invalid_argument,
              "{} needs a system disk of at least {}, and this has {}.\nAsk for more with --disk.",
              least == guest->disk ? "its image" : "size " + size.name, to_text(least),
              to_text(disk));
}

Result<GpuSpec> gpu_spec_for(const Instance& instance) {
  auto spec = instance.size.gpu;
  if (!spec.vgpu) return spec;
  if (!instance.is_vm() && !spec.memory) {
    return fail(Code::vm_specs_mismatch,
                "size {} has a vGPU, which only a VM can use.\nName a VM's --image, or choose "
                "another size.",
                instance.size.name);
  }
  instance.is_vm() ? spec.memory.reset() : spec.vgpu.reset();
  return spec;
}

Result<> check_can_use(const Instance& instance, const FlexibleGpu& gpu) {
  if (gpu.kind == SliceKind::whole || instance.is_vm() == (gpu.kind == SliceKind::vgpu)) return {};
  if (gpu.kind == SliceKind::vgpu) {
    return fail(Code::vm_specs_mismatch,
                "only a VM can use a vGPU, and {} is none.\nAllocate a share with --gpu-memory.",
                instance.name);
  }
  return fail(Code::vm_specs_mismatch,
              "a VM takes whole cards or vGPUs, and this is a {}.\nChoose a size with whole cards, "
              "or a vGPU from: tranche gpu catalog",
              gpu.kind == SliceKind::mig ? "MIG partition" : "share");
}

Result<std::string> free_network_function(const Instance& instance, const Draft& draft) {
  const auto& listed = draft.node().hypervisor.network_functions;
  if (!instance.is_vm() || !instance.size.guest.has_sriov || listed.empty()) return "";
  for (const auto& function : listed) {
    const auto has_it = [&](const auto& entry) {
      const Job& job = entry.second;
      return !job.status.outcome && job.spec.container &&
             job.spec.container->network_function == function;
    };
    if (std::ranges::none_of(draft.state().jobs, has_it)) return function;
  }
  return fail(Code::insufficient_capacity,
              "size {} has an SR-IOV function, and the server's {} in use.\nStop another such VM, "
              "or ask an administrator to list more under vms.network_functions.",
              instance.size.name, listed.size() == 1 ? "one is" : "are all");
}

std::vector<std::string> notes_on_vm(const Instance& instance, std::span<const FlexibleGpu> gpus,
                                     const Node& node) {
  std::vector<std::string> notes;
  const auto* guest = instance.container.guest();
  if (guest == nullptr) return notes;
  add_notes_on_host(notes, instance.size, gpus, node);
  const auto advised = instance.size.guest.advised_disk;
  if (advised && instance.container.disk < *advised) {
    notes.push_back(fmt::format("size {} is advised a system disk of over {}, and it has {}.",
                                instance.size.name, to_text(*advised),
                                to_text(instance.container.disk)));
  }
  if (auto note = note_on_drivers(instance, *guest, gpus)) notes.push_back(std::move(*note));
  return notes;
}

}  // namespace tranche::control

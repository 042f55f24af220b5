#include "programs/simdriver/nvml.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <string_view>

#include "programs/simdriver/handles.h"
#include "programs/simdriver/kernel.h"
#include "programs/simdriver/ledger.h"
#include "programs/simdriver/mig.h"
#include "programs/simdriver/session.h"
#include "programs/simdriver/work.h"

namespace tranche::nvml {

namespace {

std::atomic<int> initialised = 0;

Status copy_text(std::string_view text, char* output, unsigned size) {
  if (text.size() >= size) return insufficient_size;
  *std::ranges::copy(text, output).out = '\0';
  return success;
}

/// Rounded without libm, which an image may lack.
unsigned percent_of(double part) {
  return std::min((static_cast<unsigned>(part * 200) + 1) / 2, 100U);
}

unsigned busy_percent_of(Device device) {
  double busy = 0;
  for (const auto& [pid, part] : sim::time_by_process(device->card, std::chrono::seconds(1)))
    busy += part;
  return percent_of(busy);
}

sim::MemoryFigures memory_of(Device device) {
  if (device->instance == 0) return sim::Session::with(device->card).memory();
  const auto bytes = sim::profile_of(device->card, device->instance).bytes;
  return {bytes, bytes, sim::free_bytes_of(device->card, device->instance)};
}

}  // namespace

const sim::Card& facts_of(const OpaqueDevice* device) {
  return sim::machine().cards.at(device->card);
}

Status check_usable(const OpaqueDevice* device, const void* output) {
  if (initialised == 0) return uninitialized;
  if (device == nullptr || output == nullptr) return invalid_argument;
  while (sim::fault_of(device->card) == "hang") usleep(20'000);
  return sim::fault_of(device->card) == "lost" ? gpu_is_lost : success;
}

Status nvmlInit_v2() {
  if (sim::machine().card_count == 0) return driver_not_loaded;
  ++initialised;
  return success;
}

Status nvmlShutdown() {
  if (initialised == 0) return uninitialized;
  --initialised;
  return success;
}

const char* nvmlErrorString(Status status) {
  switch (status) {
    case success:
      return "Success";
    case uninitialized:
      return "Uninitialized";
    case invalid_argument:
      return "Invalid Argument";
    case not_supported:
      return "Not Supported";
    case no_permission:
      return "Insufficient Permissions";
    case in_use:
      return "In use by another client";
    case insufficient_resources:
      return "Insufficient Resources";
    case not_found:
      return "Not Found";
    case insufficient_size:
      return "Insufficient Size";
    case driver_not_loaded:
      return "Driver Not Loaded";
    case gpu_is_lost:
      return "GPU is lost";
    default:
      return "Unknown Error";
  }
}

Status nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return initialised == 0 ? uninitialized : copy_text(sim::machine().driver.data(), version, size);
}

Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
  *version = 13000;
  return success;
}

Status nvmlDeviceGetCount_v2(unsigned* count) {
  if (initialised == 0) return uninitialized;
  *count = static_cast<unsigned>(sim::visible_cards().size());
  return success;
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  if (initialised == 0) return uninitialized;
  const auto visible = sim::visible_cards();
  if (index >= visible.size()) return invalid_argument;
  return give(handle_of(visible[index]), device, [&] { return handle_of(visible[index]); });
}

Status nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (initialised == 0) return uninitialized;
  for (const auto card : sim::visible_cards()) {
    if (std::string_view(uuid) != facts_of(handle_of(card)).uuid.data()) continue;
    return give(handle_of(card), device, [&] { return handle_of(card); });
  }
  return not_found;
}

Status nvmlDeviceGetName(Device device, char* name, unsigned size) {
  return about(device, name, [&] {
    std::string text = facts_of(device).product.data();
    if (device->instance != 0)
      text += std::string(" ") + sim::profile_of(device->card, device->instance).name.data();
    return copy_text(text, name, size);
  });
}

Status nvmlDeviceGetUUID(Device device, char* uuid, unsigned size) {
  return about(device, uuid, [&] {
    std::string text = facts_of(device).uuid.data();
    if (device->instance != 0) {
      const auto instance = sim::mig_state(device->card).instances.at(device->instance);
      constexpr std::string_view digits = "0123456789abcdef";
      text.replace(0, 7,
                   {'M', 'I', 'G', '-', digits[device->instance], digits[instance.profile],
                    digits[instance.start]});
    }
    return copy_text(text, uuid, size);
  });
}

Status nvmlDeviceGetMinorNumber(Device device, unsigned* minor) {
  return give(device, minor, [&] { return facts_of(device).minor; });
}

Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  return give(device, pci, [&] {
    PciInfo info{};
    info.bus = sim::pci_bus_of(device->card);
    (void)std::snprintf(info.legacy_bus_id.data(), info.legacy_bus_id.size(), "0000:%02X:00.0",
                        info.bus & 0xFFU);
    if (const auto& real = sim::machine().devices.at(device->card); real.front() != '\0')
      info.legacy_bus_id = real;
    (void)std::snprintf(info.bus_id.data(), info.bus_id.size(), "0000%s",
                        info.legacy_bus_id.data());
    return info;
  });
}

Status nvmlDeviceGetMemoryInfo(Device device, Memory* memory) {
  return give(device, memory, [&] {
    const auto figures = memory_of(device);
    return Memory{figures.total, figures.free, figures.total - figures.free};
  });
}

Status nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* memory) {
  if (memory != nullptr && memory->version != memory_v2_version) return version_mismatch;
  return give(device, memory, [&] {
    const auto figures = memory_of(device);
    return MemoryV2{memory_v2_version, figures.total, figures.total - figures.heap, figures.free,
                    figures.heap - figures.free};
  });
}

Status nvmlDeviceGetUtilizationRates(Device device, Utilization* utilization) {
  return about(device, utilization, [&] {
    *utilization = {busy_percent_of(device), 0};
    return sim::mig_state(device->card).on ? not_supported : success;
  });
}

// The sensors follow the load, so that a dashboard has something to draw.

Status nvmlDeviceGetTemperature(Device device, unsigned sensor, unsigned* celsius) {
  if (sensor != sensor_of_die) return invalid_argument;
  return give(device, celsius, [&] { return 30 + busy_percent_of(device) * 2 / 5; });
}

Status nvmlDeviceGetPowerUsage(Device device, unsigned* milliwatts) {
  return give(device, milliwatts, [&] { return 50'000 + busy_percent_of(device) * 2'500; });
}

Status nvmlDeviceGetTotalEnergyConsumption(Device device, unsigned long long* millijoules) {
  return about(device, millijoules, [] { return not_supported; });
}

Status nvmlDeviceGetClockInfo(Device device, unsigned clock, unsigned* megahertz) {
  return give(device, megahertz, [&] {
    if (clock == clock_of_memory) return 1200U;
    return busy_percent_of(device) > 0 ? 1400U : 200U;
  });
}

Status nvmlDeviceGetProcessUtilization(Device device, ProcessUtilization* samples, unsigned* count,
                                       unsigned long long since) {
  using std::chrono::microseconds;
  return about(device, count, [&] {
    if (sim::mig_state(device->card).on || sim::fault_of(device->card) == "untimed")
      return not_supported;
    const auto now =
        std::chrono::floor<microseconds>(std::chrono::system_clock::now()).time_since_epoch();
    auto parts = sim::time_by_process(device->card, now - microseconds(since));
    parts.erase(0);
    const bool fits = samples != nullptr && parts.size() <= *count;
    *count = static_cast<unsigned>(parts.size());
    if (parts.empty() || !fits) return parts.empty() ? not_found : insufficient_size;
    std::ranges::transform(parts, samples, [&](const auto& each) {
      return ProcessUtilization{
          each.first, static_cast<unsigned long long>(now.count()), percent_of(each.second), {}};
    });
    return success;
  });
}

Status nvmlDeviceGetMemoryAffinity(Device device, unsigned words, unsigned long* nodes,
                                   unsigned /*scope*/) {
  if (words == 0) return invalid_argument;
  std::fill_n(nodes, words, 0);
  return give(device, nodes, [&] { return 1UL << facts_of(device).numa_node; });
}

Status nvmlDeviceGetTopologyCommonAncestor(Device one, Device other, unsigned* level) {
  return give(one, level, [&] {
    if (facts_of(one).pcie_switch == facts_of(other).pcie_switch) return topology_one_switch;
    return facts_of(one).numa_node == facts_of(other).numa_node ? topology_numa_node
                                                                : topology_system;
  });
}

Status nvmlDeviceGetP2PStatus(Device one, Device other, unsigned capability, unsigned* status) {
  return give(one, status, [&] {
    const auto group = facts_of(one).nvlink_group;
    const bool linked = group != 0 && group == facts_of(other).nvlink_group;
    return capability != peer_nvlink || linked ? peer_ok : peer_not_supported;
  });
}

Status nvmlDeviceGetTotalEccErrors(Device device, unsigned type, unsigned /*counter*/,
                                   unsigned long long* count) {
  return give(device, count, [&] {
    return type == ecc_uncorrected && sim::fault_of(device->card) == "ecc" ? 2ULL : 0ULL;
  });
}

Status nvmlDeviceGetRetiredPagesPendingStatus(Device device, unsigned* pending) {
  return about(device, pending, [] { return not_supported; });
}

Status nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected,
                                 unsigned* pending, unsigned* failed) {
  return about(device, corrected, [&] {
    *corrected = *uncorrected = *pending = *failed = 0;
    return success;
  });
}

Status nvmlDeviceGetComputeRunningProcesses_v2(Device device, unsigned* count, Process* processes) {
  return about(device, count, [&] {
    auto holders = sim::holders_of(device->card);
    const auto visible = sim::visible_instances(device->card);
    std::erase_if(holders, [&](const sim::Holder& holder) {
      if (holder.pid == 0) return true;
      return holder.instance != 0 &&
             (std::ranges::count(visible, holder.instance) == 0 ||
              (device->instance != 0 && device->instance != holder.instance));
    });
    const bool fits = holders.size() <= *count;
    *count = static_cast<unsigned>(holders.size());
    if (!fits) return insufficient_size;
    std::ranges::transform(holders, processes, [](const sim::Holder& holder) {
      return holder.instance != 0 ? Process{holder.pid, holder.bytes, holder.instance, 0}
                                  : Process{holder.pid, holder.bytes, no_instance, no_instance};
    });
    return success;
  });
}

Status nvmlDeviceGetGraphicsRunningProcesses_v2(Device device, unsigned* count,
                                                Process* /*processes*/) {
  return give(device, count, [] { return 0U; });
}

}  // namespace tranche::nvml

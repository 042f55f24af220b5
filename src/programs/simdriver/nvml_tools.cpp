#include "programs/simdriver/nvml_tools.h"

#include <strings.h>

#include <algorithm>

#include "programs/simdriver/handles.h"
#include "programs/simdriver/kernel.h"

namespace tranche::nvml {
namespace {

/// What the sensors read under a full load.
constexpr unsigned most_milliwatts = 300'000;
constexpr unsigned most_sm_megahertz = 1400;
constexpr unsigned most_memory_megahertz = 1200;

Status give_constant(Device device, unsigned* output, unsigned value) {
  return give(device, output, [&] { return value; });
}

}  // namespace

Status nvmlInitWithFlags(unsigned /*flags*/) {
  return nvmlInit_v2();
}

Status nvmlSystemGetCudaDriverVersion(int* version) {
  return nvmlSystemGetCudaDriverVersion_v2(version);
}

Status nvmlDeviceGetIndex(Device device, unsigned* index) {
  return give(device, index, [&] {
    const auto visible = sim::visible_cards();
    return static_cast<unsigned>(std::ranges::find(visible, device->card) - visible.begin());
  });
}

Status nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* device) {
  for (const auto card : sim::visible_cards()) {
    PciInfo pci{};
    if (const auto status = nvmlDeviceGetPciInfo_v3(handle_of(card), &pci); status != success)
      return status;
    if (strcasecmp(address, pci.bus_id.data()) == 0 ||
        strcasecmp(address, pci.legacy_bus_id.data()) == 0)
      return give(handle_of(card), device, [&] { return handle_of(card); });
  }
  return not_found;
}

Status nvmlDeviceIsMigDeviceHandle(Device device, unsigned* is_partition) {
  return give(device, is_partition, [&] { return device->instance != 0 ? 1U : 0U; });
}

Status nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device partition, Device* card) {
  return give(partition, card, [&] { return handle_of(partition->card); });
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, Process* processes) {
  return nvmlDeviceGetComputeRunningProcesses_v2(device, count, processes);
}

Status nvmlDeviceGetGraphicsRunningProcesses_v3(Device device, unsigned* count,
                                                Process* processes) {
  return nvmlDeviceGetGraphicsRunningProcesses_v2(device, count, processes);
}

Status nvmlDeviceGetMPSComputeRunningProcesses_v3(Device device, unsigned* count,
                                                  Process* /*processes*/) {
  return give_constant(device, count, 0);
}

Status nvmlDeviceGetTemperatureV(Device device, Temperature* temperature) {
  return about(device, temperature, [&] {
    unsigned celsius = 0;
    const auto status = nvmlDeviceGetTemperature(device, temperature->sensor, &celsius);
    temperature->celsius = static_cast<int>(celsius);
    return status;
  });
}

Status nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* milliwatts) {
  return give_constant(device, milliwatts, most_milliwatts);
}

Status nvmlDeviceGetPowerManagementLimit(Device device, unsigned* milliwatts) {
  return give_constant(device, milliwatts, most_milliwatts);
}

Status nvmlDeviceGetMaxClockInfo(Device device, unsigned clock, unsigned* megahertz) {
  return give_constant(device, megahertz,
                       clock == clock_of_memory ? most_memory_megahertz : most_sm_megahertz);
}

Status nvmlDeviceGetEncoderUtilization(Device device, unsigned* percent, unsigned* period_us) {
  const auto status = give_constant(device, period_us, 1'000'000);
  return status == success ? give_constant(device, percent, 0) : status;
}

Status nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* period_us) {
  return nvmlDeviceGetEncoderUtilization(device, percent, period_us);
}

Status nvmlDeviceGetPerformanceState(Device device, unsigned* state) {
  return give_constant(device, state, 0);
}

Status nvmlDeviceGetPersistenceMode(Device device, unsigned* is_on) {
  return give_constant(device, is_on, 1);
}

Status nvmlDeviceGetComputeMode(Device device, unsigned* mode) {
  return give_constant(device, mode, 0);
}

Status nvmlDeviceGetDisplayActive(Device device, unsigned* is_active) {
  return give_constant(device, is_active, 0);
}

// NOLINTBEGIN(readability-named-parameter): the list has only their types.
#define TRANCHE_UNSUPPORTED(name, ...) \
  Status name(__VA_ARGS__) {           \
    return not_supported;              \
  }
TRANCHE_NVML_UNSUPPORTED_CALLS(TRANCHE_UNSUPPORTED)
#undef TRANCHE_UNSUPPORTED
// NOLINTEND(readability-named-parameter)

}  // namespace tranche::nvml

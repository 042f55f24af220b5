#pragma once

// What gpustat and nvitop call, and Tranche does not. tests/declarations checks these too.

#include "device/nvml_api.h"

namespace tranche::nvml {

struct Bar1Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct Temperature {
  unsigned version;
  unsigned sensor;
  int celsius;
};

struct FieldValue {
  std::array<unsigned long long, 5> words;
};

}  // namespace tranche::nvml

#define TRANCHE_NVML_TOOL_CALLS(X)                                           \
  X(nvmlInitWithFlags, unsigned)                                             \
  X(nvmlSystemGetCudaDriverVersion, int*)                                    \
  X(nvmlDeviceGetIndex, Device, unsigned*)                                   \
  X(nvmlDeviceGetHandleByPciBusId_v2, const char*, Device*)                  \
  X(nvmlDeviceIsMigDeviceHandle, Device, unsigned*)                          \
  X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, Device, Device*)           \
  X(nvmlDeviceGetComputeRunningProcesses_v3, Device, unsigned*, Process*)    \
  X(nvmlDeviceGetGraphicsRunningProcesses_v3, Device, unsigned*, Process*)   \
  X(nvmlDeviceGetMPSComputeRunningProcesses_v3, Device, unsigned*, Process*) \
  X(nvmlDeviceGetTemperatureV, Device, Temperature*)                         \
  X(nvmlDeviceGetEnforcedPowerLimit, Device, unsigned*)                      \
  X(nvmlDeviceGetPowerManagementLimit, Device, unsigned*)                    \
  X(nvmlDeviceGetMaxClockInfo, Device, unsigned, unsigned*)                  \
  X(nvmlDeviceGetEncoderUtilization, Device, unsigned*, unsigned*)           \
  X(nvmlDeviceGetDecoderUtilization, Device, unsigned*, unsigned*)           \
  X(nvmlDeviceGetPerformanceState, Device, unsigned*)                        \
  X(nvmlDeviceGetPersistenceMode, Device, unsigned*)                         \
  X(nvmlDeviceGetComputeMode, Device, unsigned*)                             \
  X(nvmlDeviceGetDisplayActive, Device, unsigned*)

/// Those that it answers as a card does that lacks the feature, which tools show as N/A.
#define TRANCHE_NVML_UNSUPPORTED_CALLS(X)                      \
  X(nvmlDeviceGetFanSpeed, Device, unsigned*)                  \
  X(nvmlDeviceGetSerial, Device, char*, unsigned)              \
  X(nvmlDeviceGetBAR1MemoryInfo, Device, Bar1Memory*)          \
  X(nvmlDeviceGetCudaComputeCapability, Device, int*, int*)    \
  X(nvmlDeviceGetDisplayMode, Device, unsigned*)               \
  X(nvmlDeviceGetDriverModel, Device, unsigned*, unsigned*)    \
  X(nvmlDeviceGetDriverModel_v2, Device, unsigned*, unsigned*) \
  X(nvmlDeviceGetPcieThroughput, Device, unsigned, unsigned*)  \
  X(nvmlDeviceGetNvLinkState, Device, unsigned, unsigned*)     \
  X(nvmlDeviceGetFieldValues, Device, int, FieldValue*)

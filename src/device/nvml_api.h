#pragma once

// The part of NVML that Tranche calls and its stand-in driver provides, declared here because users
// may have no CUDA toolkit. tests/declarations checks it against NVIDIA's nvml.h.

#include <array>

namespace tranche::nvml {

using Status = unsigned;
using Device = struct OpaqueDevice*;
using GpuInstance = struct OpaqueGpuInstance*;
using ComputeInstance = struct OpaqueComputeInstance*;
using EventSet = struct OpaqueEventSet*;
using GpmSample = struct OpaqueGpmSample*;

inline constexpr Status success = 0;
inline constexpr Status uninitialized = 1;
inline constexpr Status invalid_argument = 2;
inline constexpr Status not_supported = 3;
inline constexpr Status no_permission = 4;
inline constexpr Status not_found = 6;
inline constexpr Status insufficient_size = 7;
inline constexpr Status driver_not_loaded = 9;
inline constexpr Status timeout = 10;
inline constexpr Status gpu_is_lost = 15;
inline constexpr Status reset_required = 16;
inline constexpr Status in_use = 19;
inline constexpr Status insufficient_resources = 23;
inline constexpr Status version_mismatch = 25;

inline constexpr unsigned topology_one_switch = 10;
inline constexpr unsigned topology_switches = 20;
inline constexpr unsigned topology_numa_node = 40;
inline constexpr unsigned topology_system = 50;
inline constexpr unsigned peer_nvlink = 2;
inline constexpr unsigned peer_ok = 0;
inline constexpr unsigned peer_not_supported = 5;
inline constexpr unsigned affinity_numa_node = 0;
inline constexpr unsigned ecc_uncorrected = 1;
inline constexpr unsigned ecc_since_reset = 0;
inline constexpr unsigned long long memory_not_available = ~0ULL;
inline constexpr unsigned no_instance = ~0U;
inline constexpr unsigned engines_shared = 0;
inline constexpr unsigned long long event_xid = 8;
inline constexpr unsigned gpm_metrics_version = 1;
inline constexpr unsigned gpm_graphics_busy = 1;
inline constexpr unsigned gpm_tensor_busy = 5;
inline constexpr unsigned sensor_of_die = 0;
inline constexpr unsigned clock_of_sm = 1;
inline constexpr unsigned clock_of_memory = 2;

/// Long enough for any name, UUID or version.
inline constexpr unsigned text_size = 96;

struct Memory {
  unsigned long long total;
  unsigned long long free;
  /// Includes what the driver reserves.
  unsigned long long used;
};

struct MemoryV2 {
  unsigned version;
  unsigned long long total;
  unsigned long long reserved;
  unsigned long long free;
  unsigned long long used;
};

inline constexpr unsigned memory_v2_version = sizeof(MemoryV2) | (2U << 24U);

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct Process {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct ProcessUtilization {
  unsigned pid;
  /// In microseconds since 1970.
  unsigned long long at;
  unsigned gpu;
  std::array<unsigned, 3> memory_and_video;
};

struct Event {
  Device device;
  unsigned long long type;
  unsigned long long data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct GpuProfile {
  unsigned version;
  unsigned id;
  unsigned has_peer_access;
  unsigned slices;
  unsigned most_at_once;
  unsigned multiprocessors;
  std::array<unsigned, 5> engines;
  unsigned long long memory_mib;
  std::array<char, text_size> name;
};

inline constexpr unsigned gpu_profile_version = sizeof(GpuProfile) | (2U << 24U);

/// In memory slices.
struct Placement {
  unsigned start;
  unsigned size;
};

struct GpuInstanceInfo {
  Device device;
  unsigned id;
  unsigned profile_id;
  Placement placement;
};

struct ComputeProfile {
  unsigned id;
  unsigned slices;
  unsigned most_at_once;
  unsigned multiprocessors;
  std::array<unsigned, 5> engines;
};

struct GpmMetric {
  unsigned id;
  Status status;
  double value;
  std::array<char*, 3> names;
};

struct GpmMetrics {
  unsigned version;
  unsigned count;
  GpmSample first;
  GpmSample second;
  /// NVIDIA's has grown with each release, and is no longer than this.
  std::array<GpmMetric, 1024> metrics;
};

}  // namespace tranche::nvml

/// X(name, parameters...) for each call that every supported driver has. All return a Status.
/// Expand it where the names of tranche::nvml are in scope.
#define TRANCHE_NVML_CALLS(X)                                                                    \
  X(nvmlInit_v2, void)                                                                           \
  X(nvmlShutdown, void)                                                                          \
  X(nvmlDeviceGetHandleByUUID, const char*, Device*)                                             \
  X(nvmlSystemGetDriverVersion, char*, unsigned)                                                 \
  X(nvmlSystemGetCudaDriverVersion_v2, int*)                                                     \
  X(nvmlDeviceGetCount_v2, unsigned*)                                                            \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, Device*)                                            \
  X(nvmlDeviceGetName, Device, char*, unsigned)                                                  \
  X(nvmlDeviceGetUUID, Device, char*, unsigned)                                                  \
  X(nvmlDeviceGetMinorNumber, Device, unsigned*)                                                 \
  X(nvmlDeviceGetPciInfo_v3, Device, PciInfo*)                                                   \
  X(nvmlDeviceGetMemoryInfo, Device, Memory*)                                                    \
  X(nvmlDeviceGetUtilizationRates, Device, Utilization*)                                         \
  X(nvmlDeviceGetProcessUtilization, Device, ProcessUtilization*, unsigned*, unsigned long long) \
  X(nvmlDeviceGetMigMode, Device, unsigned*, unsigned*)                                          \
  X(nvmlDeviceSetMigMode, Device, unsigned, Status*)                                             \
  X(nvmlDeviceGetGpuInstances, Device, unsigned, GpuInstance*, unsigned*)                        \
  X(nvmlGpuInstanceGetInfo, GpuInstance, GpuInstanceInfo*)                                       \
  X(nvmlGpuInstanceGetComputeInstanceProfileInfo, GpuInstance, unsigned, unsigned,               \
    ComputeProfile*)                                                                             \
  X(nvmlGpuInstanceCreateComputeInstance, GpuInstance, unsigned, ComputeInstance*)               \
  X(nvmlGpuInstanceGetComputeInstances, GpuInstance, unsigned, ComputeInstance*, unsigned*)      \
  X(nvmlComputeInstanceDestroy, ComputeInstance)                                                 \
  X(nvmlGpuInstanceDestroy, GpuInstance)                                                         \
  X(nvmlDeviceGetMaxMigDeviceCount, Device, unsigned*)                                           \
  X(nvmlDeviceGetMigDeviceHandleByIndex, Device, unsigned, Device*)                              \
  X(nvmlDeviceGetGpuInstanceId, Device, unsigned*)                                               \
  X(nvmlDeviceGetComputeInstanceId, Device, unsigned*)                                           \
  X(nvmlEventSetCreate, EventSet*)                                                               \
  X(nvmlEventSetFree, EventSet)                                                                  \
  X(nvmlDeviceRegisterEvents, Device, unsigned long long, EventSet)                              \
  X(nvmlEventSetWait_v2, EventSet, Event*, unsigned)                                             \
  X(nvmlDeviceGetMemoryAffinity, Device, unsigned, unsigned long*, unsigned)                     \
  X(nvmlDeviceGetTopologyCommonAncestor, Device, Device, unsigned*)                              \
  X(nvmlDeviceGetP2PStatus, Device, Device, unsigned, unsigned*)                                 \
  X(nvmlDeviceGetTotalEccErrors, Device, unsigned, unsigned, unsigned long long*)                \
  X(nvmlDeviceGetRetiredPagesPendingStatus, Device, unsigned*)                                   \
  X(nvmlDeviceGetRemappedRows, Device, unsigned*, unsigned*, unsigned*, unsigned*)               \
  X(nvmlDeviceGetComputeRunningProcesses_v2, Device, unsigned*, Process*)                        \
  X(nvmlDeviceGetGraphicsRunningProcesses_v2, Device, unsigned*, Process*)

/// Likewise, those that drivers before 510 lack, or for GPM before 525, and those that Tranche can
/// do without.
#define TRANCHE_NVML_NEWER_CALLS(X)                                                             \
  X(nvmlDeviceGetMemoryInfo_v2, Device, MemoryV2*)                                              \
  X(nvmlDeviceGetGpuInstanceProfileInfoV, Device, unsigned, GpuProfile*)                        \
  X(nvmlDeviceGetGpuInstancePossiblePlacements_v2, Device, unsigned, Placement*, unsigned*)     \
  X(nvmlDeviceCreateGpuInstanceWithPlacement, Device, unsigned, const Placement*, GpuInstance*) \
  X(nvmlDeviceGetTemperature, Device, unsigned, unsigned*)                                      \
  X(nvmlDeviceGetPowerUsage, Device, unsigned*)                                                 \
  X(nvmlDeviceGetTotalEnergyConsumption, Device, unsigned long long*)                           \
  X(nvmlDeviceGetClockInfo, Device, unsigned, unsigned*)                                        \
  X(nvmlGpmSampleGet, Device, GpmSample)                                                        \
  X(nvmlGpmSampleAlloc, GpmSample*)                                                             \
  X(nvmlGpmSampleFree, GpmSample)                                                               \
  X(nvmlGpmMigSampleGet, Device, unsigned, GpmSample)                                           \
  X(nvmlGpmMetricsGet, GpmMetrics*)

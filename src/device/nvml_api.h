#pragma once

// The part of NVML that Tranche calls and its stand-in driver provides, declared here because users
// may have no CUDA toolkit. tests/declarations checks it against NVIDIA's nvml.h.

#include <array>

namespace tranche::nvml {

using Status = unsigned;
using Device = struct OpaqueDevice*;

inline constexpr Status success = 0;
inline constexpr Status uninitialized = 1;
inline constexpr Status invalid_argument = 2;
inline constexpr Status not_supported = 3;
inline constexpr Status not_found = 6;
inline constexpr Status insufficient_size = 7;
inline constexpr Status driver_not_loaded = 9;
inline constexpr Status gpu_is_lost = 15;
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

}  // namespace tranche::nvml

/// X(name, parameters...) for each call that every supported driver has. All return a Status.
/// Expand it where the names of tranche::nvml are in scope.
#define TRANCHE_NVML_CALLS(X)                                                      \
  X(nvmlInit_v2, void)                                                             \
  X(nvmlSystemGetDriverVersion, char*, unsigned)                                   \
  X(nvmlSystemGetCudaDriverVersion_v2, int*)                                       \
  X(nvmlDeviceGetCount_v2, unsigned*)                                              \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, Device*)                              \
  X(nvmlDeviceGetName, Device, char*, unsigned)                                    \
  X(nvmlDeviceGetUUID, Device, char*, unsigned)                                    \
  X(nvmlDeviceGetMinorNumber, Device, unsigned*)                                   \
  X(nvmlDeviceGetPciInfo_v3, Device, PciInfo*)                                     \
  X(nvmlDeviceGetMemoryInfo, Device, Memory*)                                      \
  X(nvmlDeviceGetUtilizationRates, Device, Utilization*)                           \
  X(nvmlDeviceGetMigMode, Device, unsigned*, unsigned*)                            \
  X(nvmlDeviceGetMemoryAffinity, Device, unsigned, unsigned long*, unsigned)       \
  X(nvmlDeviceGetTopologyCommonAncestor, Device, Device, unsigned*)                \
  X(nvmlDeviceGetP2PStatus, Device, Device, unsigned, unsigned*)                   \
  X(nvmlDeviceGetTotalEccErrors, Device, unsigned, unsigned, unsigned long long*)  \
  X(nvmlDeviceGetRetiredPagesPendingStatus, Device, unsigned*)                     \
  X(nvmlDeviceGetRemappedRows, Device, unsigned*, unsigned*, unsigned*, unsigned*) \
  X(nvmlDeviceGetComputeRunningProcesses_v2, Device, unsigned*, Process*)          \
  X(nvmlDeviceGetGraphicsRunningProcesses_v2, Device, unsigned*, Process*)

/// Likewise, those that drivers before 510 lack.
#define TRANCHE_NVML_NEWER_CALLS(X) X(nvmlDeviceGetMemoryInfo_v2, Device, MemoryV2*)

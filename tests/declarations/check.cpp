// Compares the project's declarations of NVML and CUDA with NVIDIA's headers. It links to neither.

// Older drivers have only the call for a temperature that later headers deprecate.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>

#include <cstddef>
#include <cstdio>
#include <type_traits>

#include "device/nvml_api.h"
#include "programs/probe/cuda_api.h"
#include "programs/simdriver/nvml_tools.h"

namespace {

template <typename T>
concept Complete = requires { sizeof(T); };

/// Whether the two are passed in the same way, and point at things of the same size.
template <typename Ours, typename Theirs>
constexpr bool alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (Complete<Ours> && Complete<Theirs>) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the types are the same when all is well.
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
  } else {
    return Complete<Ours> == Complete<Theirs>;
  }
}

/// The array at its end grows with each release, so ours is longer than any.
template <>
constexpr bool alike<tranche::nvml::GpmMetrics, nvmlGpmMetricsGet_t>() {
  return sizeof(tranche::nvml::GpmMetrics) >= sizeof(nvmlGpmMetricsGet_t) &&
         sizeof(tranche::nvml::GpmMetric) == sizeof(nvmlGpmMetric_t);
}

template <typename Ours, typename Theirs>
constexpr bool same_call = false;

template <typename Status, typename... Ours, typename TheirStatus, typename... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool same_call<Status(Ours...), TheirStatus(Theirs...)> =
    // NOLINTNEXTLINE(misc-redundant-expression): a call may take two arguments of one type.
    alike<Status, TheirStatus>() && (alike<Ours, Theirs>() && ...);

static_assert(!same_call<int(int*), int(long*)> && !same_call<int(int), int(int, int)>);

int mismatches = 0;

void report(bool matches, const char* what) {
  std::printf("%s %s\n", matches ? "ok" : "MISMATCH", what);
  if (!matches) ++mismatches;
}

#define CALL(name, ...) report(same_call<Status(__VA_ARGS__), decltype(::name)>, #name);
#define VALUE(ours, theirs) report(static_cast<long>(ours) == static_cast<long>(theirs), #theirs)
#define FIELD(Ours, ours, Theirs, theirs) \
  report(offsetof(Ours, ours) == offsetof(Theirs, theirs), #Theirs "::" #theirs)

void check_nvml() {
  using namespace tranche::nvml;
  TRANCHE_NVML_CALLS(CALL)
  TRANCHE_NVML_NEWER_CALLS(CALL)
  TRANCHE_NVML_TOOL_CALLS(CALL)
  TRANCHE_NVML_UNSUPPORTED_CALLS(CALL)
  VALUE(success, NVML_SUCCESS);
  VALUE(uninitialized, NVML_ERROR_UNINITIALIZED);
  VALUE(invalid_argument, NVML_ERROR_INVALID_ARGUMENT);
  VALUE(not_supported, NVML_ERROR_NOT_SUPPORTED);
  VALUE(not_found, NVML_ERROR_NOT_FOUND);
  VALUE(insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE);
  VALUE(driver_not_loaded, NVML_ERROR_DRIVER_NOT_LOADED);
  VALUE(gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
  VALUE(version_mismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
  VALUE(topology_one_switch, NVML_TOPOLOGY_SINGLE);
  VALUE(topology_switches, NVML_TOPOLOGY_MULTIPLE);
  VALUE(topology_numa_node, NVML_TOPOLOGY_NODE);
  VALUE(topology_system, NVML_TOPOLOGY_SYSTEM);
  VALUE(peer_nvlink, NVML_P2P_CAPS_INDEX_NVLINK);
  VALUE(peer_ok, NVML_P2P_STATUS_OK);
  VALUE(peer_not_supported, NVML_P2P_STATUS_NOT_SUPPORTED);
  VALUE(affinity_numa_node, NVML_AFFINITY_SCOPE_NODE);
  VALUE(ecc_uncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  VALUE(ecc_since_reset, NVML_VOLATILE_ECC);
  VALUE(memory_not_available, NVML_VALUE_NOT_AVAILABLE);
  VALUE(text_size, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  VALUE(text_size, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
  VALUE(memory_v2_version, nvmlMemory_v2);
  FIELD(Memory, total, nvmlMemory_t, total);
  FIELD(Memory, used, nvmlMemory_t, used);
  FIELD(MemoryV2, total, nvmlMemory_v2_t, total);
  FIELD(MemoryV2, reserved, nvmlMemory_v2_t, reserved);
  FIELD(MemoryV2, used, nvmlMemory_v2_t, used);
  FIELD(PciInfo, bus_id, nvmlPciInfo_t, busId);
  FIELD(Process, pid, nvmlProcessInfo_v2_t, pid);
  FIELD(Process, memory, nvmlProcessInfo_v2_t, usedGpuMemory);
  FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
  FIELD(ProcessUtilization, pid, nvmlProcessUtilizationSample_t, pid);
  FIELD(ProcessUtilization, at, nvmlProcessUtilizationSample_t, timeStamp);
  FIELD(ProcessUtilization, gpu, nvmlProcessUtilizationSample_t, smUtil);
}

void check_mig_and_events() {
  using namespace tranche::nvml;
  VALUE(no_permission, NVML_ERROR_NO_PERMISSION);
  VALUE(timeout, NVML_ERROR_TIMEOUT);
  VALUE(reset_required, NVML_ERROR_RESET_REQUIRED);
  VALUE(in_use, NVML_ERROR_IN_USE);
  VALUE(insufficient_resources, NVML_ERROR_INSUFFICIENT_RESOURCES);
  VALUE(engines_shared, NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED);
  VALUE(event_xid, nvmlEventTypeXidCriticalError);
  VALUE(gpm_metrics_version, NVML_GPM_METRICS_GET_VERSION);
  VALUE(gpm_graphics_busy, NVML_GPM_METRIC_GRAPHICS_UTIL);
  VALUE(gpm_tensor_busy, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
  VALUE(sensor_of_die, NVML_TEMPERATURE_GPU);
  VALUE(clock_of_sm, NVML_CLOCK_SM);
  VALUE(clock_of_memory, NVML_CLOCK_MEM);
  VALUE(gpu_profile_version, nvmlGpuInstanceProfileInfo_v2);
  FIELD(Process, gpu_instance, nvmlProcessInfo_v2_t, gpuInstanceId);
  FIELD(Event, type, nvmlEventData_t, eventType);
  FIELD(Event, data, nvmlEventData_t, eventData);
  FIELD(Event, gpu_instance, nvmlEventData_t, gpuInstanceId);
  FIELD(GpuProfile, id, nvmlGpuInstanceProfileInfo_v2_t, id);
  FIELD(GpuProfile, slices, nvmlGpuInstanceProfileInfo_v2_t, sliceCount);
  FIELD(GpuProfile, most_at_once, nvmlGpuInstanceProfileInfo_v2_t, instanceCount);
  FIELD(GpuProfile, memory_mib, nvmlGpuInstanceProfileInfo_v2_t, memorySizeMB);
  FIELD(GpuProfile, name, nvmlGpuInstanceProfileInfo_v2_t, name);
  FIELD(Placement, size, nvmlGpuInstancePlacement_t, size);
  FIELD(GpuInstanceInfo, id, nvmlGpuInstanceInfo_t, id);
  FIELD(GpuInstanceInfo, placement, nvmlGpuInstanceInfo_t, placement);
  FIELD(ComputeProfile, id, nvmlComputeInstanceProfileInfo_t, id);
  FIELD(ComputeProfile, slices, nvmlComputeInstanceProfileInfo_t, sliceCount);
  FIELD(ComputeProfile, multiprocessors, nvmlComputeInstanceProfileInfo_t, multiprocessorCount);
  FIELD(GpmMetric, status, nvmlGpmMetric_t, nvmlReturn);
  FIELD(GpmMetric, value, nvmlGpmMetric_t, value);
  FIELD(GpmMetrics, count, nvmlGpmMetricsGet_t, numMetrics);
  FIELD(GpmMetrics, second, nvmlGpmMetricsGet_t, sample2);
  FIELD(GpmMetrics, metrics, nvmlGpmMetricsGet_t, metrics);
}

void check_cuda() {
  using namespace tranche::cuda;
  TRANCHE_CUDA_CALLS(CALL)
  TRANCHE_CUDA_CHECKPOINT_CALLS(CALL)
  TRANCHE_CUDA_WORK_CALLS(CALL)
  VALUE(not_initialized, CUDA_ERROR_NOT_INITIALIZED);
  VALUE(system_call_failed, CUDA_ERROR_OPERATING_SYSTEM);
  VALUE(illegal_state, CUDA_ERROR_ILLEGAL_STATE);
  VALUE(not_ready, CUDA_ERROR_NOT_READY);
  VALUE(not_supported, CUDA_ERROR_NOT_SUPPORTED);
  VALUE(ProcessState::running, CU_PROCESS_STATE_RUNNING);
  VALUE(ProcessState::locked, CU_PROCESS_STATE_LOCKED);
  VALUE(ProcessState::checkpointed, CU_PROCESS_STATE_CHECKPOINTED);
  VALUE(ProcessState::failed, CU_PROCESS_STATE_FAILED);
  FIELD(RestoreArguments, pairs, CUcheckpointRestoreArgs, gpuPairs);
  FIELD(RestoreArguments, pair_count, CUcheckpointRestoreArgs, gpuPairsCount);
  FIELD(CardPair, from, CUcheckpointGpuPair, oldUuid);
  FIELD(CardPair, to, CUcheckpointGpuPair, newUuid);
  VALUE(sizeof(CardPair), sizeof(CUcheckpointGpuPair));
  FIELD(CheckpointArguments, timeout_ms, CUcheckpointLockArgs, timeoutMs);
  VALUE(success, CUDA_SUCCESS);
  VALUE(invalid_value, CUDA_ERROR_INVALID_VALUE);
  VALUE(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  VALUE(device_unavailable, CUDA_ERROR_DEVICE_UNAVAILABLE);
  VALUE(unknown_error, CUDA_ERROR_UNKNOWN);
  VALUE(no_device, CUDA_ERROR_NO_DEVICE);
  VALUE(invalid_device, CUDA_ERROR_INVALID_DEVICE);
  VALUE(invalid_context, CUDA_ERROR_INVALID_CONTEXT);
}

}  // namespace

int main() {
  check_nvml();
  check_mig_and_events();
  check_cuda();
  return mismatches == 0 ? 0 : 1;
}

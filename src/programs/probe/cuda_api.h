#pragma once

// The few calls of the CUDA driver that Tranche makes, declared here because users may have no
// CUDA toolkit. tests/declarations checks them against NVIDIA's cuda.h.

#include <array>
#include <cstddef>
#include <string_view>

namespace tranche::cuda {

using Status = int;
using Device = int;
using Context = struct OpaqueContext*;
using Address = unsigned long long;

inline constexpr Status success = 0;
inline constexpr Status invalid_value = 1;
inline constexpr Status out_of_memory = 2;
inline constexpr Status device_unavailable = 46;
inline constexpr Status no_device = 100;
inline constexpr Status invalid_device = 101;
inline constexpr Status invalid_context = 201;
inline constexpr Status not_initialized = 3;
inline constexpr Status system_call_failed = 304;
inline constexpr Status illegal_state = 401;
inline constexpr Status not_ready = 600;
inline constexpr Status not_supported = 801;
inline constexpr Status unknown_error = 999;

using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using IpcHandle = std::array<char, 64>;

// NOLINTNEXTLINE(performance-enum-size): it is the driver's.
enum class ProcessState : int { running, locked, checkpointed, failed };

/// What tranche-probe calls its process once it may be moved.
inline constexpr const char* name_of_a_ready_probe = "probe-ready";

using Uuid = std::array<unsigned char, 16>;

/// Of "GPU-8f4022ba-e0cb-…".
constexpr Uuid uuid_in(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  Uuid uuid{};
  for (std::size_t place = 0; const char each : text) {
    const auto digit = digits.find(each);
    if (digit == std::string_view::npos || place == 2 * uuid.size()) continue;
    auto& byte = uuid.at(place++ / 2);
    byte = static_cast<unsigned char>(byte * digits.size() + digit);
  }
  return uuid;
}

struct CardPair {
  Uuid from;
  Uuid to;
};

/// From driver 580, it may say where each card of the process goes. With no pairs, each stays.
struct RestoreArguments {
  CardPair* pairs = nullptr;
  unsigned pair_count = 0;
  std::array<unsigned, 13> reserved{};
};

/// Of any of the other checkpoint calls. All but a lock's are zeros.
struct alignas(8) CheckpointArguments {
  /// How long a lock waits for the calls that are under way. 0 is for ever.
  unsigned timeout_ms = 0;
  std::array<unsigned, 15> reserved{};
};

}  // namespace tranche::cuda

/// X(name, parameters...) for each call. All return a Status.
#define TRANCHE_CUDA_CALLS(X)                                                 \
  X(cuInit, unsigned)                                                         \
  X(cuDeviceGetCount, int*)                                                   \
  X(cuDeviceGet, tranche::cuda::Device*, int)                                 \
  X(cuDevicePrimaryCtxRetain, tranche::cuda::Context*, tranche::cuda::Device) \
  X(cuCtxSetCurrent, tranche::cuda::Context)                                  \
  X(cuMemGetInfo_v2, std::size_t*, std::size_t*)                              \
  X(cuMemAlloc_v2, tranche::cuda::Address*, std::size_t)                      \
  X(cuMemAllocManaged, tranche::cuda::Address*, std::size_t, unsigned)        \
  X(cuMemsetD8_v2, tranche::cuda::Address, unsigned char, std::size_t)        \
  X(cuMemcpyDtoH_v2, void*, tranche::cuda::Address, std::size_t)              \
  X(cuMemFree_v2, tranche::cuda::Address)

/// Likewise, those that drivers before 570 lack. Each acts on another process, by its pid.
#define TRANCHE_CUDA_CHECKPOINT_CALLS(X)                                     \
  X(cuCheckpointProcessGetRestoreThreadId, int, int*)                        \
  X(cuCheckpointProcessGetState, int, tranche::cuda::ProcessState*)          \
  X(cuCheckpointProcessLock, int, tranche::cuda::CheckpointArguments*)       \
  X(cuCheckpointProcessCheckpoint, int, tranche::cuda::CheckpointArguments*) \
  X(cuCheckpointProcessRestore, int, tranche::cuda::RestoreArguments*)       \
  X(cuCheckpointProcessUnlock, int, tranche::cuda::CheckpointArguments*)

/// Likewise, those that only the stand-in driver has a use for.
#define TRANCHE_CUDA_WORK_CALLS(X)                                                             \
  X(cuLaunchKernel, tranche::cuda::Function, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, tranche::cuda::Stream, void**, void**)                                 \
  X(cuCtxSynchronize, void)                                                                    \
  X(cuIpcGetMemHandle, tranche::cuda::IpcHandle*, tranche::cuda::Address)

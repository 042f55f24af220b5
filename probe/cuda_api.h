#pragma once

// The few calls of the CUDA driver that Tranche makes, declared here because users may have no
// CUDA toolkit. tests/declarations checks them against NVIDIA's cuda.h.

#include <cstddef>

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
  X(cuMemFree_v2, tranche::cuda::Address)

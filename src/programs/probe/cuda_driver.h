#pragma once

#include "core/result.h"
#include "programs/probe/cuda_api.h"

namespace tranche::cuda {

/// libcuda.so.1, with a current context on the first card that the process sees.
struct Driver {
  static Result<Driver> open();

#define TRANCHE_MEMBER(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
  TRANCHE_CUDA_CALLS(TRANCHE_MEMBER)
#undef TRANCHE_MEMBER
};

/// Fails, naming `what`, unless `status` is success.
Result<> check(Status status, std::string_view what);

}  // namespace tranche::cuda

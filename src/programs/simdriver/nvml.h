#pragma once

// The NVML calls that the stand-in exports: all that Tranche makes, and those that tools need.

#include "device/nvml_api.h"
#include "programs/simdriver/nvml_tools.h"

namespace tranche::nvml {

#define TRANCHE_EXPORT(name, ...) \
  extern "C" __attribute__((visibility("default"))) Status name(__VA_ARGS__);
TRANCHE_NVML_CALLS(TRANCHE_EXPORT)
TRANCHE_NVML_NEWER_CALLS(TRANCHE_EXPORT)
TRANCHE_NVML_TOOL_CALLS(TRANCHE_EXPORT)
TRANCHE_NVML_UNSUPPORTED_CALLS(TRANCHE_EXPORT)
#undef TRANCHE_EXPORT

extern "C" __attribute__((visibility("default"))) const char* nvmlErrorString(Status status);

}  // namespace tranche::nvml

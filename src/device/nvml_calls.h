#pragma once

#include <vector>

#include "core/result.h"
#include "device/nvml_api.h"

namespace tranche::nvml {

/// The library's functions, and the cards that they are called on.
struct Calls {
#define TRANCHE_MEMBER(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
  TRANCHE_NVML_CALLS(TRANCHE_MEMBER)
  // Each of these is null in a driver that lacks it.
  TRANCHE_NVML_NEWER_CALLS(TRANCHE_MEMBER)
#undef TRANCHE_MEMBER
  const char* (*nvmlErrorString)(Status) = nullptr;
  /// Null for a card that the driver does not have now.
  std::vector<Device> devices;

  [[nodiscard]] Result<> check(Status status) const {
    if (status == success) return {};
    return fail(Code::unavailable, "{}", nvmlErrorString(status));
  }
};

}  // namespace tranche::nvml

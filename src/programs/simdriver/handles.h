#pragma once

// What NVML's handles stand for here, and the checks that open every call on one.

#include <cstdint>
#include <string_view>

#include "programs/simdriver/machine.h"
#include "programs/simdriver/nvml.h"

namespace tranche::nvml {

struct OpaqueDevice {
  std::uint32_t card;
  /// 0 for the card itself.
  std::uint32_t instance;
};
struct OpaqueGpuInstance : OpaqueDevice {};
struct OpaqueComputeInstance : OpaqueDevice {};

template <typename Opaque = OpaqueDevice>
Opaque* handle_of(std::uint32_t card, std::uint32_t instance = 0) {
  static auto handles = [] {
    std::array<Opaque, rm::most_devices * sim::instance_ids> all{};
    for (std::uint32_t each = 0; each < all.size(); ++each) {
      all.at(each).card = each / sim::instance_ids;
      all.at(each).instance = each % sim::instance_ids;
    }
    return all;
  }();
  return &handles.at(card * sim::instance_ids + instance);
}

const sim::Card& facts_of(const OpaqueDevice* device);

/// Waits for as long as the card hangs.
Status check_usable(const OpaqueDevice* device, const void* output);

template <typename Answer>
Status about(const OpaqueDevice* device, const void* output, Answer answer) {
  const auto status = check_usable(device, output);
  return status == success ? answer() : status;
}

/// For a call whose answer is one value.
template <typename Value, typename Compute>
Status give(const OpaqueDevice* device, Value* output, Compute compute) {
  return about(device, static_cast<const void*>(output), [&] {
    *output = compute();
    return success;
  });
}

}  // namespace tranche::nvml

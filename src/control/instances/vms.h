#pragma once

// The rules that hold only for virtual machines.

#include <span>
#include <string>
#include <vector>

#include "control/round/draft.h"

namespace tranche::control {

/// Whether a VM's image and disk suit its size. Any other instance does.
Result<> check_guest_suits(const Instance& instance);

/// The slice of that size which the instance can use: a vGPU for a VM, and a share for any other.
Result<GpuSpec> gpu_spec_for(const Instance& instance);
Result<> check_can_use(const Instance& instance, const FlexibleGpu& gpu);

/// Empty if its size has none, or if the operator has listed none.
Result<std::string> free_network_function(const Instance& instance, const Draft& draft);

/// What its owner should know of a VM that has those GPUs.
std::vector<std::string> notes_on_vm(const Instance& instance, std::span<const FlexibleGpu> gpus,
                                     const Node& node);

}  // namespace tranche::control

#pragma once

#include <optional>
#include <string>

#include "api/outscale/exchange.h"

namespace tranche::outscale {

// Instances and sizes as Outscale's VMs and types.

std::string_view state_of(const Instance& instance);
Json vm_view(const Instance& instance, const Caller& caller);

std::string boot_mode_of(const Instance& instance);

/// The flag in a TINA type's name, or else what the instance was given.
std::string performance_of(const Instance& instance);

/// A name that ECS has too means the AWS-style type. A TINA type with no flag gets that of
/// `performance`.
Result<Size> size_of_type(const SizeCatalog& sizes, const std::string& type,
                          const std::string& performance, std::span<const Node> nodes);

}  // namespace tranche::outscale

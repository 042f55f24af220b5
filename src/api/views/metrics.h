#pragma once

#include <optional>
#include <string>

#include "control/round/snapshot.h"

namespace tranche::api {

/// The cards under the names of NVIDIA's dcgm-exporter, and the rest under `tranche_`. With a
/// caller, only the projects that they may use.
std::string metrics_of(const control::Snapshot& snapshot, const std::optional<Caller>& caller,
                       Time now);

}  // namespace tranche::api

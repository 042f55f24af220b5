#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "control/round/snapshot.h"
#include "device/driver.h"
#include "device/nvml.h"
#include "model/fleet/check.h"

namespace tranche::local {

/// What a server that is not root cannot do.
inline constexpr const char* rootless_notice =
    "this server is not root. It runs jobs for its own user alone, and cannot enforce their CPU or "
    "host memory limits, or keep them from other cards' device nodes; it ends a job that it finds "
    "on another card.\nFor all of that, serve as root.";

/// Whether this machine can make sandboxes.
std::vector<Check> examine_host(const Config& config);

std::vector<Check> examine_driver(const device::Nvml& nvml);

/// It makes those that are missing, if it can.
Check examine_device_nodes(const device::Driver& driver);

/// Absent unless the driver is one whose NVENC fails for a job that has only some of the cards.
std::optional<Check> examine_video_encoding(const Node& node);

/// The cards, the guard and the store.
std::vector<Check> examine_service(const control::Snapshot& snapshot);

/// Whether users can reach the socket, and whether its disk has room.
Check examine_state_folder(const os::Path& folder);

/// All that can be told with no server: whether one could start.
std::vector<Check> examine_without_server();

}  // namespace tranche::local

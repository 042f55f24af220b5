#pragma once

// What a sandbox sees of the host's files.

#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"

namespace tranche::runtime {

/// Where the host's /etc is in a sandbox that has its own.
inline constexpr const char* host_etc = "/.host-etc";

/// The mounts that give a sandbox the system and `trees`, or if none are listed every folder at the
/// top of the host but those for devices, the kernel and running services.
///
/// It copies the host's top-level links into `root`. All sandboxes share that folder, so nothing is
/// ever taken out of it.
Result<std::vector<device::Mount>> host_mounts(const os::Path& root,
                                               const std::optional<std::vector<os::Path>>& trees);

/// Fills `folder` with links to all that is in the host's /etc, and an ld.so.preload that names
/// `preload` before what the host's does.
Result<> build_own_etc(const os::Path& folder, const std::vector<std::string>& preload);

}  // namespace tranche::runtime

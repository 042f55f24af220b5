#pragma once

// What a sandbox sees of the host's files.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"

namespace tranche::local {

/// Where the host's /etc is in a sandbox that has its own.
inline constexpr const char* host_etc = "/.host-etc";

/// The mounts that give a sandbox the system and `trees`, or if none are listed every folder at the
/// top of the host but those for devices, the kernel and running services.
///
/// It copies the host's top-level links into `root`. All sandboxes share that folder, so nothing is
/// ever taken out of it.
Result<std::vector<device::Mount>> host_mounts(const os::Path& root,
                                               const std::optional<std::vector<os::Path>>& trees);

/// Fills `folder` with links to all that is in the host's /etc, but for `files`, which it
/// gets with their texts.
Result<> build_own_etc(const os::Path& folder, const std::map<std::string, std::string>& files);

}  // namespace tranche::local

#pragma once

#include <string>
#include <vector>

#include "core/quantity.h"
#include "model/fleet/node.h"
#include "os/files.h"

namespace tranche::device {

struct LoggedXid {
  /// Its UUID.
  std::string card;
  int code = 0;
  Time at;
};

/// Those of this boot that the kernel's log still has. NVML tells only of those that come while it
/// listens. `log` is in the form of /dev/kmsg, and one that cannot be read has none.
std::vector<LoggedXid> xids_in_kernel_log(const os::Path& log, const std::vector<Card>& cards);

}  // namespace tranche::device

#pragma once

#include <string>
#include <vector>

#include "os/files.h"

namespace tranche::os {

/// One of the system's programs. If it is missing, the error names its Debian `package`.
Result<os::Path> find_tool(const std::string& name, std::string_view package);

/// Runs one, and fails with what it said if its status is above `worst_status`. It inherits `keeps`
/// too, unless that is -1.
Result<> run_tool(std::vector<std::string> arguments, std::string_view package, int keeps = -1,
                  int worst_status = 0);

}  // namespace tranche::os

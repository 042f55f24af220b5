#pragma once

#include <string>
#include <vector>

#include "cli/parser/session.h"

namespace tranche::cli {

/// Returns the image once the server has it, and shows the progress of any pull on standard error.
Result<Json> pull_image(Session& session, const std::string& typed, bool again = false);

/// With each folder made absolute, as the server needs it.
std::vector<std::string> absolute_volumes(std::vector<std::string> volumes);

/// Takes an id or a name.
Result<bool> is_vm_image(Session& session, const std::string& typed);

}  // namespace tranche::cli

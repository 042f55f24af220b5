#pragma once

#include <string>
#include <vector>

#include "cli/parser/verbs.h"

namespace tranche::cli {

/// Does what the arguments, without the program's name, ask. Returns the exit status.
/// `server` is null in the client alone.
int dispatch(std::vector<std::string> arguments, const ServerCommands* server);

}  // namespace tranche::cli

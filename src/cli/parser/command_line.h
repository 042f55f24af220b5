#pragma once

#include <string>
#include <vector>

namespace tranche::cli {

/// Does what the arguments, without the program's name, ask. Returns the exit status.
int dispatch(std::vector<std::string> arguments);

}  // namespace tranche::cli

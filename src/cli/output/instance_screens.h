#pragma once

#include <string>

#include "core/json_fwd.h"

namespace tranche::cli {

std::string instances_screen(const Json& instances);
std::string instance_screen(const Json& instance);
/// One line for an instance that has just been changed, with any notes.
std::string change_screen(const Json& instance);

}  // namespace tranche::cli

#pragma once

#include <string_view>

namespace tranche::api {

/// The console's files, as its build packed them. console/CMakeLists.txt defines it.
std::string_view console_pack();

}  // namespace tranche::api

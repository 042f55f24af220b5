#pragma once

// For a header that only names the type. core/json.h takes seconds to compile.

#include <nlohmann/json_fwd.hpp>

namespace tranche {

using Json = nlohmann::json;

}  // namespace tranche

#pragma once

#include <memory>
#include <string>

#include "store/database.h"

namespace tranche::store {

/// Creates the file if it is missing.
Result<std::unique_ptr<Database>> open_sqlite(const std::string& path);

}  // namespace tranche::store

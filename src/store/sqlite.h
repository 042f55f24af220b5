#pragma once

#include <memory>
#include <string>

#include "store/database.h"

namespace tranche::store {

/// Creates the file if it is missing.
Result<std::unique_ptr<Database>> open_sqlite(const std::string& path);

/// Reads every page, so it takes about a second for each 100 MB.
Result<> check_pages(Database& sqlite);

}  // namespace tranche::store

#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace tranche::store {

/// Creates or migrates the store. One that cannot be read is refused, never replaced.
Result<std::unique_ptr<Store>> open_sqlite_store(const std::string& path);

}  // namespace tranche::store

#pragma once

#include <span>

#include "store/sqlite.h"

namespace tranche::store {

/// The script at index N takes the store from format N to N + 1.
std::span<const char* const> migrations();

/// Brings an empty or older store up to date, each step in a transaction of its own. Refuses a
/// newer one, or another program's database, and leaves it as it is.
Result<> migrate(Sqlite& database, std::span<const char* const> scripts = migrations());

}  // namespace tranche::store

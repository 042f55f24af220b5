#pragma once

#include <span>

#include "store/database.h"

namespace tranche::store {

/// The script at index N takes the store from format N to N + 1. Its braces name parts of a
/// Dialect.
std::span<const char* const> migrations();

/// Brings an empty or older store up to date, each step in a transaction of its own. Refuses a
/// newer one, or another program's database, and leaves it as it is.
Result<> migrate(Database& database, std::span<const char* const> scripts = migrations());

}  // namespace tranche::store

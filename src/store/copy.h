#pragma once

#include "store/database.h"
#include "store/lead.h"

namespace tranche::store {

/// Copies every row, in one transaction, and returns how many. Both are of the latest format. It
/// refuses a store that has been served, and one whose `term` is over.
Result<std::int64_t> copy_store(Database& from, Database& to, Term term);

}  // namespace tranche::store

#pragma once

#include "store/database.h"
#include "store/lead.h"

namespace tranche::store {

/// Copies every row, in one transaction, and returns how many. Both are of the latest format. It
/// refuses a store that has been served, and one whose `term` is over.
Result<std::int64_t> copy_store(Database& from, Database& to, Term term);

/// Fills a new SQLite database with a PostgreSQL store as it is at one moment, in the format that
/// it has. The server that leads it is not held up.
Result<> snapshot_store(Database& postgres, Database& sqlite);

}  // namespace tranche::store

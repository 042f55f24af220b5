#pragma once

#include <memory>
#include <string>

#include "store/lead.h"
#include "store/store.h"

namespace tranche::store {

/// A setting. New jobs' ids begin after it, though no job in the store need have it.
inline constexpr const char* last_used_job_id = "last_used_job_id";

/// Creates or migrates the store. One that cannot be read is refused, never replaced.
Result<std::unique_ptr<Store>> open_sqlite_store(const std::string& path);

/// For one that a Lead has opened. No commit succeeds once that term is over.
Result<std::unique_ptr<Store>> open_postgres_store(const std::string& url, Term term);

}  // namespace tranche::store

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/files.h"
#include "store/store.h"

namespace tranche::server {

/// The flag's, or else that of TRANCHE_DATABASE, where a password is not shown by `ps`.
std::optional<std::string> database_url(const std::optional<std::string>& flag);

/// Creates it if it is missing, unless it has been moved.
Result<std::unique_ptr<store::Store>> open_own_store(const os::Path& folder);

/// Returns how many rows it moved. The SQLite file is kept under another name.
Result<std::int64_t> move_store(const os::Path& folder, const std::string& url);

}  // namespace tranche::server

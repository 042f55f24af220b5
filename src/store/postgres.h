#pragma once

#include <memory>
#include <string>

#include "store/database.h"

namespace tranche::store {

/// `url` is anything that libpq takes, and appears in no message. The tables are in the schema
/// `tranche`. A connection that breaks fails its step, and is made again for the next.
Result<std::unique_ptr<Database>> open_postgres(const std::string& url);

}  // namespace tranche::store

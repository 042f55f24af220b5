#pragma once

#include <memory>
#include <string>

#include "core/result.h"

namespace tranche::api {

/// Held while a report is read and written, since that takes a core and much memory. A caller's
/// reports take turns, and one that has too many before it is refused.
Result<std::shared_ptr<void>> turn_for_report(const std::string& caller);

}  // namespace tranche::api

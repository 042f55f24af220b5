#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/controller.h"

namespace tranche::control {

/// Whose entries the caller may read: that `project`, or all that they may use. Absent means all,
/// and an administrator may name one that has been deleted.
Result<std::optional<std::vector<std::string>>> projects_to_report(
    const Caller& caller, const Controller& controller, const std::optional<std::string>& project);

/// What the ledger has, and what is running up.
Result<std::vector<Usage>> usage_in(const Controller& controller, const store::UsageQuery& query,
                                    Time now);

}  // namespace tranche::control

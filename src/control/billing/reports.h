#pragma once

// Looking back, as a caller may. These read the store with the service's lock let go, so that no
// report holds up a round.

#include <optional>
#include <string>
#include <vector>

#include "billing/balance_history.h"
#include "control/round/service.h"

namespace tranche::control {

store::Logs& logs_of(Service& service);

// Each of these is of that `project`, or of all that the caller may use. Only an administrator is
// told of a project that has been deleted, even if a later one has its name.

Result<std::vector<Entry>> entries_for(Service& service, const Caller& caller,
                                       const std::optional<std::string>& project,
                                       store::LogQuery query);

/// Over the project's latest entries, up to now.
Result<std::vector<billing::BalancePoint>> balance_history_for(Service& service,
                                                               const Caller& caller,
                                                               const std::string& project);

/// What the ledger has, and what is running up.
Result<std::vector<Usage>> usage_for(Service& service, const Caller& caller,
                                     const std::optional<std::string>& project,
                                     store::UsageQuery query);

}  // namespace tranche::control

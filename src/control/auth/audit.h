#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/json_fwd.h"
#include "model/state.h"

namespace tranche::control {

/// A request as the audit log keeps it. Commands and keys are left out, since they hold secrets.
AuditRecord audit_record_of(const Caller& caller, std::string action, const std::string& target,
                            const Json& body);

/// The first few things that those changes are to, by name.
std::vector<std::string> subjects_of(std::span<const Change> changes);

}  // namespace tranche::control

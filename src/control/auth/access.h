#pragma once

// Who may see and do what.

#include <optional>
#include <string>
#include <string_view>

#include "core/result.h"
#include "model/state.h"

namespace tranche::control {

/// Members and administrators may, and in the default project every local user unless it is closed.
bool may_use(const Caller& caller, const Project& project);

/// Administrators do, and the members whose role that is.
bool manages(const Caller& caller, const State& state, std::string_view project);

/// The project, if it exists and the caller may use it.
Result<const Project*> project_for(const Caller& caller, const State& state, std::string_view name);

/// The same, for new work. Somebody whom another project holds to credits or GPU-hours must have
/// been made a member of the default one, or they would go on there for nothing.
Result<const Project*> project_to_work_in(const Caller& caller, const State& state,
                                          std::string_view name);

/// Whether they may choose jobs by that project: a former member still has their own there.
Result<> check_may_list(const Caller& caller, const State& state, const std::string& project);

/// For starting, resuming, entering or enlarging work that one has there already.
Result<> check_still_member(const Caller& caller, const State& state, const std::string& project);

/// The one that the caller joined first, or else the default.
std::string first_project_of(const Caller& caller, const State& state);

Result<> check_not_removed(const Caller& user, const State& state);

/// Whether the caller is the one who has that name and identity. `container` may be null.
bool is_owner(const Caller& caller, const std::string& user, const UnixIdentity& identity,
              const ContainerSpec* container);
bool is_owner(const Caller& caller, const Job& job);
bool is_owner(const Caller& caller, const Instance& instance);

/// Its owner may, and whoever may use its project, but not a later one of that name.
Result<> check_may_see(const Caller& caller, const State& state, const Job& job);

/// Only its owner and administrators may. `action` reads "change" or "read the log of".
Result<> check_owns(const Caller& caller, const Job& job, std::string_view action);

/// To cancel, suspend and resume it, its project's managers may too.
Result<> check_may_halt(const Caller& caller, const State& state, const Job& job,
                        std::string_view action);

/// Only its owner may run a command in it, while it runs. An administrator who did would hand the
/// owner their terminal.
Result<> check_may_enter(const Caller& caller, const State& state, const Job& job);

Result<> check_administrator(const Caller& caller, std::string_view action);

bool owns(const Caller& caller, const Token& token);
bool owns(const Caller& caller, const AccessKey& key);

}  // namespace tranche::control

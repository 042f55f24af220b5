#pragma once

#include <span>

#include "control/projects/project_commands.h"

namespace tranche::control {

// The first two are for a project's managers, and yield it as it is to be.

struct MemberEdit {
  Setter<MilliGpus> limit;
  std::optional<bool> manages;
  Setter<Credits> credits;
  Setter<Budget> budget;
};

/// Adding a member again changes only what the edit has.
Result<Project> add_member(const Caller& caller, const std::string& name, const Member& member,
                           const State& state, const MemberEdit& edit = {});
/// What they have running goes on, and nothing else of theirs starts or resumes.
Result<Project> remove_member(const Caller& caller, const std::string& name, const Member& member,
                              const State& state);

/// The projects that somebody joins, leaves or has another place in, now that the provider says
/// that they are in these groups. Where they were added by name, nothing changes.
std::vector<Project> follow_groups(const Member& person, std::span<const std::string> groups,
                                   const State& state);

/// A line for each person who is no longer in the project, and still has something there.
std::vector<std::string> holdings_of_former_members(const Project& project, const State& state);

}  // namespace tranche::control

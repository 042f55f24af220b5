#pragma once

// Each is for administrators, and yields the project as it is to be.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/state.h"

namespace tranche::control {

/// An amount to set, or nothing to go back to the default.
using AmountOrDefault = std::optional<MilliGpus>;

/// What is absent stays as it is.
struct ProjectEdit {
  std::optional<AmountOrDefault> quota;
  std::optional<AmountOrDefault> limit;
  std::map<std::string, AmountOrDefault> model_limits;
};

Result<Project> create_project(const Caller& caller, const std::string& name,
                               const ProjectEdit& edit, const State& state, const Node& node);
Result<Project> edit_project(const Caller& caller, const std::string& name, const ProjectEdit& edit,
                             const State& state, const Node& node);
Result<DeletedProject> delete_project(const Caller& caller, const std::string& name,
                                      const State& state);

/// Adding a member twice changes nothing.
Result<Project> add_member(const Caller& caller, const std::string& name, Member member,
                           const State& state);
/// Their jobs go on.
Result<Project> remove_member(const Caller& caller, const std::string& name, const Member& member,
                              const State& state);

/// What an administrator would want to know of a project as it now stands.
std::vector<std::string> warnings_about(const Project& project, const State& state,
                                        const Node& node);

}  // namespace tranche::control

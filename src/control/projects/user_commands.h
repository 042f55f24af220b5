#pragma once

// A person across all projects. `user` is as they would be if they called.

#include "control/jobs/destinations.h"
#include "control/projects/project_commands.h"
#include "control/round/draft.h"

namespace tranche::control {

/// All that is theirs in a state, which must outlive it.
struct Belongings {
  std::vector<const Job*> jobs;
  std::vector<const Instance*> instances;
  std::vector<const FlexibleGpu*> gpus;
  std::vector<const Token*> tokens;
  std::vector<const AccessKey*> keys;
  std::vector<const BrowserSession*> sessions;
  std::vector<const RegistryLogin*> logins;
};

Belongings belongings_of(const Caller& user, const State& state);

/// Everybody whom the state names, as a member or an owner.
std::set<std::string> known_users(const State& state);

/// What is absent stays as it is.
struct UserEdit {
  std::optional<std::vector<NotifyEvent>> notify;
  Setter<std::string> notify_to;
  bool readmits = false;
};

/// Themselves and administrators may.
Result<UserRecord> edit_user(const Caller& caller, const Caller& user, const UserEdit& edit,
                             const State& state, const Destinations& allowed);

/// Ends their jobs, stops their instances, releases their GPUs, revokes all that they sign in with,
/// and takes them out of every project. Their instances are deleted only with `deletes_disks`.
/// `state` is the whole of what the draft was made of.
Result<> remove_user(Draft& draft, const Caller& caller, const Caller& user, bool deletes_disks,
                     const State& state);

}  // namespace tranche::control

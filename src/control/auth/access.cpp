#include "control/auth/access.h"

#include <algorithm>

#include "core/text.h"

namespace tranche::control {
namespace {

bool is_owner_or_administrator(const Caller& caller, const Job& job) {
  return caller.administrator || is_owner(caller, job);
}

}  // namespace

Result<> check_not_removed(const Caller& user, const State& state) {
  if (user.administrator || !state.record_of(user).is_removed) return {};
  return fail(
      Code::permission_denied,
      "{0} has been removed from this server.\nAn administrator can undo that: tranche user "
      "set {0} --readmit",
      user.name);
}

bool is_owner(const Caller& caller, const Job& job) {
  return is_owner(caller, job.spec.user, job.spec.identity,
                  job.spec.container ? &*job.spec.container : nullptr);
}

bool is_owner(const Caller& caller, const Instance& instance) {
  return is_owner(caller, instance.user, instance.identity, &instance.container);
}

bool is_owner(const Caller& caller, const std::string& user, const UnixIdentity& identity,
              const ContainerSpec* container) {
  if (caller.local) return caller.local->uid == identity.uid;
  return container != nullptr && identity.uid == container->first_id && caller.name == user;
}

bool may_use(const Caller& caller, const Project& project) {
  if (caller.only_project && *caller.only_project != project.name) return false;
  if (caller.is_removed) return false;
  return caller.administrator || (project.is_open() && caller.local) || project.joined(caller);
}

bool manages(const Caller& caller, const State& state, std::string_view project) {
  const auto found = state.projects.find(project);
  if (found == state.projects.end() || !may_use(caller, found->second)) return false;
  return caller.administrator ||
         std::ranges::any_of(found->second.members, [&](const Member& each) {
           return each.manages && each.covers(caller);
         });
}

Result<const Project*> project_for(const Caller& caller, const State& state,
                                   std::string_view name) {
  const auto found = state.projects.find(name);
  if (found == state.projects.end()) {
    for (const auto& [other, project] : state.projects) {
      if (lowercase(other) != lowercase(name) || !may_use(caller, project)) continue;
      return fail(Code::not_found, "there is no project \"{}\".\nWrite it as {}.", printable(name),
                  other);
    }
    return fail(Code::not_found, "there is no project \"{}\".\nSee yours: tranche project list",
                printable(name));
  }
  TRY(check_not_removed(caller, state));
  if (!may_use(caller, found->second)) {
    return fail(Code::permission_denied,
                "{0} is not a member of project \"{1}\".\nAsk an administrator for: tranche "
                "project add-member {1} {0}",
                caller.name, name);
  }
  return &found->second;
}

Result<const Project*> project_to_work_in(const Caller& caller, const State& state,
                                          std::string_view name) {
  const auto* project = TRY(project_for(caller, state, name));

  if (caller.administrator || project->joined(caller)) return project;
  for (const auto& [other, own] : state.projects) {
    const bool has_hours = own.budget || own.member_budget(caller);
    if (!own.joined(caller) ||
        (!has_hours && !state.balance_of(other).credits && !own.member_credits(caller)))
      continue;
    return fail(Code::permission_denied,
                "{0} is held to the {1} of project \"{2}\", and so cannot work in \"{3}\".\nUse "
                "--project {2}, or ask an administrator for: tranche project add-member {3} {0}",
                caller.name, has_hours ? "GPU-hours" : "credits", other, name);
  }
  return project;
}

Result<> check_may_list(const Caller& caller, const State& state, const std::string& project) {
  const auto found = project_for(caller, state, project);
  const auto is_own = [&](const auto& entry) {
    return entry.second.spec.project == project && is_owner_or_administrator(caller, entry.second);
  };
  if (found || std::ranges::any_of(state.jobs, is_own)) return {};
  return Failure(found.error());
}

Result<> check_still_member(const Caller& caller, const State& state, const std::string& project) {
  const auto found = state.projects.find(project);
  if (found == state.projects.end()) return {};
  if (may_use(caller, found->second)) return check_not_removed(caller, state);
  return fail(Code::permission_denied,
              "{0} is no longer a member of project \"{1}\".\nYou can still read your logs, fetch "
              "your files with `tranche cp`, and end your work there.",
              caller.name, project);
}

std::string first_project_of(const Caller& caller, const State& state) {
  if (caller.only_project) return *caller.only_project;
  std::string first(default_project);
  std::optional<std::int64_t> earliest;
  for (const auto& [name, project] : state.projects) {
    const auto joined = project.joined(caller);
    if (joined && (!earliest || *joined < *earliest))
      std::tie(first, earliest) = std::pair(name, joined);
  }
  return first;
}

Result<> check_may_see(const Caller& caller, const State& state, const Job& job) {
  const auto project = state.projects.find(job.spec.project);
  if (is_owner_or_administrator(caller, job) ||
      (project != state.projects.end() && may_use(caller, project->second) &&
       job.spec.submitted_at >= project->second.created_at)) {
    return {};
  }
  return fail(Code::permission_denied,
              "{} is in a project that you are not a member of.\nSee the jobs of yours: tranche ps",
              to_text(job.id));
}

Result<> check_owns(const Caller& caller, const Job& job, std::string_view action) {
  if (is_owner_or_administrator(caller, job)) return {};
  return fail(Code::permission_denied,
              "you may not {} {}, which is another user's.\nAsk its owner or an administrator.",
              action, to_text(job.id));
}

Result<> check_may_halt(const Caller& caller, const State& state, const Job& job,
                        std::string_view action) {
  return manages(caller, state, job.spec.project) ? Result<>() : check_owns(caller, job, action);
}

Result<> check_may_enter(const Caller& caller, const State& state, const Job& job) {
  if (!is_owner(caller, job)) {
    return fail(Code::permission_denied,
                "only its owner may run a command in {0}.\nAsk them, or become them: sudo -u "
                "'#{1}' tranche exec {0}",
                to_text(job.id), job.spec.identity.uid);
  }
  TRY(check_still_member(caller, state, job.spec.project));
  if (job.is_vm()) {
    return fail(Code::invalid_argument, "{0} is a VM.\nUse: tranche instance exec {0}",
                job.known_as());
  }
  if (job.held() != nullptr && job.pause() == nullptr) return {};
  return fail(Code::invalid_state, "{0} is {1}.\nSee why: tranche why {0}", to_text(job.id),
              job.pause() != nullptr ? "paused" : "not running");
}

Result<> check_administrator(const Caller& caller, std::string_view action) {
  if (caller.administrator) return {};
  return fail(Code::permission_denied,
              "only an administrator may {}.\nAsk one, or run it with sudo on the server.", action);
}

bool owns(const Caller& caller, const AccessKey& key) {
  return owns(caller, Token{.user = key.user, .uid = key.uid});
}

bool owns(const Caller& caller, const Token& token) {
  if (caller.administrator) return true;
  return caller.local ? token.uid == caller.local->uid : !token.uid && token.user == caller.name;
}

}  // namespace tranche::control

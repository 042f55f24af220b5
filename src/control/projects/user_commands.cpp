#include "control/projects/user_commands.h"

#include "control/auth/access.h"
#include "control/instances/instance_life.h"
#include "control/jobs/job_commands.h"
#include "control/projects/member_commands.h"

namespace tranche::control {
namespace {

/// By name too, since their account may have been made or renumbered since.
bool is_of_user(const Caller& user, const std::string& name, std::optional<std::uint32_t> uid) {
  return name == user.name || (user.local && uid == user.local->uid);
}

template <typename Item, typename Key, typename Test>
std::vector<const Item*> those_of(const std::map<Key, Item, std::less<>>& all, Test is_theirs) {
  std::vector<const Item*> found;
  for (const auto& [key, item] : all) {
    if (is_theirs(item)) found.push_back(&item);
  }
  return found;
}

Result<> end_instance(Draft& draft, const Caller& caller, Instance instance, bool deletes_disks) {
  if (instance.is_deleted()) return {};
  if (deletes_disks && instance.is_protected) {
    return fail(Code::invalid_state,
                "{} is protected.\nLift that first: tranche instance set {} --unprotect",
                instance.name, instance.id);
  }
  if (deletes_disks && instance.disk_task) {
    return fail(Code::invalid_state, "work on the disk of {} is under way.\nTry again in a moment.",
                instance.name);
  }
  for (auto gpu : draft.state().gpus_of(instance)) {
    gpu.delete_with_instance = true;
    draft.record(std::move(gpu));
  }
  instance.gives_up_gpus = true;
  end_run(draft, std::move(instance), deletes_disks ? NextAction::terminate : NextAction::stop,
          caller, false);
  return {};
}

void revoke_all(Draft& draft, const Caller& user, const Belongings& theirs, const State& state) {
  for (const auto* token : theirs.tokens) draft.record(RevokedToken{token->id});
  for (const auto* key : theirs.keys) draft.record(RevokedKey{key->id});
  for (const auto* session : theirs.sessions) draft.record(EndedSession{session->id});
  for (const auto* login : theirs.logins) draft.record(DeletedLogin{login->key()});
  // With no refresh token and no confirmation, nothing else that their sign-ins made works either.
  if (state.people.contains(user.name)) draft.record(Person{user.name});
}

}  // namespace

Belongings belongings_of(const Caller& user, const State& state) {
  const auto by_identity = [&](const auto& it) {
    return is_of_user(user, it.user, it.identity.uid);
  };
  const auto by_uid = [&](const auto& it) { return is_of_user(user, it.user, it.uid); };
  Belongings theirs{.instances = those_of(state.instances,
                                          [&](const Instance& it) {
                                            return by_identity(it) &&
                                                   it.state != InstanceState::terminated;
                                          }),
                    .gpus = those_of(state.gpus, by_identity),
                    .tokens = those_of(state.tokens, by_uid),
                    .keys = those_of(state.access_keys, by_uid),
                    .sessions = those_of(state.sessions, by_uid),
                    .logins = those_of(state.logins, [&](const RegistryLogin& it) {
                      return it.holder == "user:" + user.name || it.holder == "name:" + user.name;
                    })};
  for (const auto& [id, job] : state.jobs) {
    if (by_identity(job.spec) && !job.is_instance_run() && !job.status.outcome)
      theirs.jobs.push_back(&job);
  }
  return theirs;
}

std::set<std::string> known_users(const State& state) {
  std::set<std::string> names;
  const auto add = [&](const auto& all) {
    for (const auto& [key, each] : all) names.insert(each.user);
  };
  add(state.instances);
  add(state.gpus);
  add(state.tokens);
  add(state.access_keys);
  for (const auto& [key, spent] : state.spending) {
    // A namespace's pods are charged under a name that no account can have.
    if (check_account_name(spent.user)) names.insert(spent.user);
  }
  for (const auto& [key, user] : state.users) names.insert(user.name);
  for (const auto& [id, job] : state.jobs) {
    if (!job.is_pod()) names.insert(job.spec.user);
  }
  for (const auto& [name, project] : state.projects) {
    for (const auto& member : project.members) {
      if (!member.is_group()) names.insert(member.name);
    }
  }
  return names;
}

Result<UserRecord> edit_user(const Caller& caller, const Caller& user, const UserEdit& edit,
                             const State& state, const Destinations& allowed) {
  if (caller.name != user.name) TRY(check_administrator(caller, "change another user"));
  if (edit.readmits) TRY(check_administrator(caller, "readmit a user"));
  auto record = state.record_of(user);
  record.is_removed = record.is_removed && !edit.readmits;
  record.notify.events = edit.notify.value_or(record.notify.events);
  if (edit.notify_to) record.notify.to = edit.notify_to->value_or("");
  if (!record.notify.to.empty() && edit.notify_to)
    TRY(check_destination(record.notify.to, allowed));
  if (!record.notify.events.empty() && (edit.notify || edit.notify_to))
    TRY(destination_for(user, record.notify.to, {}, allowed));
  return record;
}

Result<> remove_user(Draft& draft, const Caller& caller, const Caller& user, bool deletes_disks,
                     const State& state) {
  TRY(check_administrator(caller, "remove a user"));
  if (user.name == caller.name || (user.local && user.local->uid == 0)) {
    return fail(
        Code::invalid_argument,
        "neither root nor you yourself can be removed.\nName somebody else: tranche user list");
  }
  const auto theirs = belongings_of(user, state);
  for (const auto* job : theirs.jobs) {
    if (auto told = cancelled(caller, *job, true, draft.now())) draft.record(std::move(*told));
  }
  for (const auto* instance : theirs.instances) {
    // One that has only their name may be another person's.
    const bool is_surely_theirs = !user.local || user.local->uid == instance->identity.uid;
    TRY(end_instance(draft, caller, *instance, deletes_disks && is_surely_theirs));
  }
  for (const auto* gpu : theirs.gpus) {
    if (gpu->state == GpuState::allocated) draft.record(ReleasedGpu{gpu->id});
  }
  revoke_all(draft, user, theirs, state);
  for (const auto& [name, project] : state.projects) {
    const auto member = std::ranges::find_if(project.members, [&](const Member& each) {
      return !each.is_group() && is_of_user(user, each.name, each.id);
    });
    if (member != project.members.end())
      draft.record(TRY(remove_member(caller, name, *member, state)));
  }
  const auto record = state.record_of(user);
  draft.record(UserRecord{.name = record.name, .uid = record.uid, .is_removed = true});
  return {};
}

}  // namespace tranche::control

#include "api/router/call.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/logins.h"
#include "control/projects/user_commands.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

/// As they would be if they called. It asks NSS, so no lock must be held.
Result<Caller> user_in(const Call& call) {
  const auto& name = call.names.at(0);
  if (name == call.caller.name) return call.caller;
  TRY(control::check_administrator(call.caller, "look at or change another user"));
  TRY(check_account_name(name));
  if (const auto account = os::find_account(name))
    return Caller{account->name, UnixIdentity{account->uid, account->gid, os::groups_of(*account)},
                  account->uid == 0};
  const auto snapshot = call.snapshot();
  if (control::known_users(snapshot->state()).contains(name) ||
      snapshot->state().people.contains(name))
    return Caller{name};
  return fail(Code::not_found,
              "the server knows no user \"{}\".\nSee whom it does: tranche user list",
              printable(name));
}

Json summary_of(const Caller& user, const control::Belongings& theirs, const State& state) {
  MilliGpus held;
  for (const auto* job : theirs.jobs)
    held += job->held() != nullptr ? job->held()->counts() : MilliGpus{};
  for (const auto* gpu : theirs.gpus) held += gpu->counts;
  return {{"name", user.name},
          {"uid", or_null(user.local, &UnixIdentity::uid)},
          {"removed", state.record_of(user).is_removed},
          {"allocated", amount(held)}};
}

Json projects_of(const Caller& user, const Snapshot& snapshot) {
  const auto& state = snapshot.state();
  auto projects = Json::array();
  for (const auto& project : project_views(user, snapshot)) {
    const std::string name = project["name"];
    std::vector<std::string> through;
    for (const auto& member : state.projects.at(name).members) {
      if (member.is_group() && member.covers(user)) through.push_back(member.name);
      if (member.covers(user))
        through.insert(through.end(), member.through.begin(), member.through.end());
    }
    if (!control::project_to_work_in(user, state, name)) continue;
    const auto spent = state.spending.find({name, user.name});
    projects.push_back(
        {{"name", name},
         {"role", project["may_manage"] == true ? "manager" : "member"},
         {"through", through},
         {"limit", project["own_limit"].is_null() ? project["limit"] : project["own_limit"]},
         {"budget", project["own_budget"]},
         {"credits_spent",
          exact(spent != state.spending.end() ? spent->second.credits : Credits{})}});
  }
  return projects;
}

/// An account and a token may have one name and be two people. Only an administrator sees both.
control::Belongings as_seen_by(const Caller& viewer, control::Belongings all, const State& state) {
  if (viewer.administrator) return all;
  std::erase_if(all.jobs, [&](const Job* it) { return !control::check_owns(viewer, *it, ""); });
  std::erase_if(all.instances, [&](const Instance* it) {
    return !control::is_owner(viewer, it->user, it->identity, &it->container);
  });
  std::erase_if(all.gpus,
                [&](const FlexibleGpu* it) { return !control::may_see(viewer, state, *it); });
  std::erase_if(all.tokens, [&](const Token* it) { return !control::owns(viewer, *it); });
  std::erase_if(all.keys, [&](const AccessKey* it) { return !control::owns(viewer, *it); });
  std::erase_if(all.logins,
                [&](const RegistryLogin* it) { return it->holder != control::holder_of(viewer); });
  return all;
}

/// A job on several nodes is shown once.
std::vector<const Job*> without_later_parts(std::vector<const Job*> jobs) {
  std::erase_if(jobs, std::mem_fn(&Job::is_later_part));
  return jobs;
}

Json user_view(const Caller& viewer, const Caller& user, const Snapshot& snapshot) {
  const auto& state = snapshot.state();
  const auto theirs = as_seen_by(viewer, control::belongings_of(user, state), state);
  const auto list = [](const auto& items, auto describe) {
    auto views = Json::array();
    for (const auto* item : items) views.push_back(describe(*item));
    return views;
  };
  const auto notify = state.record_of(user).notify;
  auto events = Json::array();
  for (const auto event : notify.events) events.push_back(name_in(notify_event_names, event));
  auto view = summary_of(user, theirs, state);
  view.update({{"notify", events},
               {"notify_to", text_or_null(notify.to)},
               {"projects", projects_of(user, snapshot)},
               {"jobs", list(without_later_parts(theirs.jobs),
                             [](const Job& it) {
                               return Json{{"id", to_text(it.id)},
                                           {"project", it.spec.project},
                                           {"state", name_in(job_state_names, it.state())}};
                             })},
               {"instances", list(theirs.instances,
                                  [](const Instance& it) {
                                    return Json{{"id", it.id},
                                                {"name", it.name},
                                                {"project", it.project},
                                                {"state", name_in(instance_state_names, it.state)},
                                                {"disk_mib",
                                                 it.has_image() ? in_mib(it.container.disk) : 0},
                                                {"snapshots", it.snapshots.size()}};
                                  })},
               {"gpus", list(theirs.gpus,
                             [](const FlexibleGpu& it) {
                               return Json{{"id", it.id},
                                           {"project", it.project},
                                           {"model", it.model},
                                           {"state", name_in(gpu_state_names, it.state)}};
                             })},
               {"tokens", list(theirs.tokens, [](const Token& it) { return it.id; })},
               {"access_keys", list(theirs.keys, [](const AccessKey& it) { return it.id; })},
               {"registry_logins",
                list(theirs.logins, [](const RegistryLogin& it) { return it.registry; })},
               {"sessions", std::ranges::count_if(theirs.sessions, [](const BrowserSession* it) {
                  return !it->is_link && os::now() < it->expires_at;
                })}});
  return view;
}

Result<http::Response> get_user(const Call& call) {
  const auto user = TRY(user_in(call));
  return json_response(user_view(call.caller, user, *call.snapshot()));
}

Result<http::Response> list_users(const Call& call) {
  TRY(control::check_administrator(call.caller, "list the users"));
  auto views = Json::array();
  for (const auto& name : control::known_users(call.snapshot()->state())) {
    const auto account = os::find_account(name);
    const Caller user{name, account ? std::optional(UnixIdentity{account->uid}) : std::nullopt};
    const auto snapshot = call.snapshot();
    const auto theirs = control::belongings_of(user, snapshot->state());
    views.emplace_back(summary_of(user, theirs, snapshot->state()))
        .update({{"job_count", without_later_parts(theirs.jobs).size()},
                 {"instance_count", theirs.instances.size()}});
  }
  return json_response(views);
}

Result<http::Response> update_user(const Call& call) {
  const auto user = TRY(user_in(call));
  control::UserEdit edit{.readmits = call.body.value("readmit", false)};
  if (const auto events = optional_at<std::string>(call.body, "notify"))
    edit.notify = TRY(about("notify", control::parse_notify_events(*events)));
  if (call.body.contains("notify_to"))
    edit.notify_to = optional_at<std::string>(call.body, "notify_to");
  TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::edit_user(call.caller, user, edit, snapshot.state(),
                              snapshot.settings().destinations);
  }));
  return json_response(user_view(call.caller, user, *call.snapshot()));
}

/// It answers with what they had, since that is what was ended.
Result<http::Response> remove_user(const Call& call) {
  const auto user = TRY(user_in(call));
  Json view;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    control::Draft draft(snapshot.scheduler_input(now));
    TRY(control::remove_user(draft, call.caller, user, call.parameter("delete_disks") == "true",
                             snapshot.state()));
    view = user_view(call.caller, user, snapshot);
    return draft.changes();
  }));
  view["removed"] = true;
  return json_response(view);
}

}  // namespace

std::vector<Route> user_routes() {
  return {{"listUsers", list_users},
          {"getUser", get_user},
          {"updateUser", update_user},
          {"removeUser", remove_user}};
}

}  // namespace tranche::api

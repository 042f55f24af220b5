#include "api/bodies/requests.h"
#include "api/router/call.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/billing/billing_commands.h"
#include "control/instances/logins.h"
#include "control/projects/member_commands.h"
#include "control/projects/roster.h"
#include "control/projects/setup.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Result<http::Response> present_project(const Call& call, const std::string& name,
                                       unsigned status = 200) {
  const auto snapshot = call.snapshot();
  const auto* project = TRY(control::project_for(call.caller, snapshot->state(), name));
  Json view;
  for (auto& each : project_views(call.caller, *snapshot)) {
    if (each["name"] == name) view = std::move(each);
  }
  view["warnings"] = control::warnings_about(*project, snapshot->scheduler_input(os::now()));
  if (const auto unpriced =
          control::warning_about_prices(snapshot->state(), snapshot->node(), os::now());
      !unpriced.empty() && call.caller.administrator &&
      (!view["credits"].is_null() || std::ranges::any_of(project->members, [](const Member& it) {
        return it.credits.has_value();
      }))) {
    view["warnings"].push_back(unpriced);
  }
  if (control::manages(call.caller, snapshot->state(), name)) {
    for (auto& line : control::holdings_of_former_members(*project, snapshot->state()))
      view["warnings"].push_back(std::move(line));
  }
  return json_response(view, status);
}

Result<http::Response> list_projects(const Call& call) {
  call.backend->look_at_cards();
  return json_response(
      call.read([&](const Snapshot& snapshot) { return project_views(call.caller, snapshot); }));
}

Result<http::Response> get_project(const Call& call) {
  call.backend->look_at_cards();
  return present_project(call, call.names.at(0));
}

Result<http::Response> create_project(const Call& call) {
  const auto edit = TRY(project_edit_in(call.body, *call.backend->catalog));
  const auto project = TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::create_project(call.caller, call.body["name"], edit, snapshot.state(),
                                   snapshot.node(), now);
  }));
  return present_project(call, project.name, 201);
}

Result<http::Response> update_project(const Call& call) {
  const auto edit = TRY(project_edit_in(call.body, *call.backend->catalog));
  const auto project = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::edit_project(call.caller, call.names.at(0), edit, snapshot.state(),
                                 snapshot.node());
  }));
  return present_project(call, project.name);
}

Result<http::Response> delete_project(const Call& call) {
  const auto& name = call.names.at(0);
  TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::delete_with_belongings(call.caller, name, snapshot.books(now));
  }));
  return json_response({{"name", name}});
}

Result<http::Response> add_member(const Call& call) {
  const auto member = member_named(call.names.at(1));
  auto asked = Json::object();
  for (const auto& [key, text] : call.query)
    asked[key] = text == "none" && key != "role" ? Json() : Json(text);
  const auto edit = TRY(member_edit_in(asked));
  const auto project = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::add_member(call.caller, call.names.at(0), member, snapshot.state(), edit);
  }));
  return present_project(call, project.name);
}

Result<http::Response> remove_member(const Call& call) {
  const auto member = member_named(call.names.at(1));
  const auto project = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::remove_member(call.caller, call.names.at(0), member, snapshot.state());
  }));
  // A manager who has just left is still told how it went.
  auto last_look = call;
  last_look.caller.administrator =
      call.caller.administrator || !control::may_use(call.caller, project);
  return present_project(last_look, project.name);
}

template <int Sign>
Result<http::Response> move_credits(const Call& call) {
  const auto credits = TRY(credits_in(call.body, "amount")).value_or(Credits{});
  TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::grant_credits(call.caller, call.names.at(0), credits * Sign,
                                  call.body.value("note", ""), snapshot.books(now));
  }));
  return present_project(call, call.names.at(0));
}

Result<http::Response> close_account(const Call& call) {
  TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::close_account(call.caller, call.names.at(0), snapshot.books(now));
  }));
  return present_project(call, call.names.at(0));
}

Result<control::RosterRow> roster_row_in(const Json& row, std::int64_t line) {
  auto member = member_named(row.at("user"));
  // Spreadsheets capitalise what is typed into them.
  if (auto lower = member.id ? Member{} : member_named(lowercase(member.name)); lower.id)
    member = std::move(lower);
  member.limit = TRY(about("limit", gpus_in(row.value("limit", Json()))));
  return control::RosterRow{line,
                            row.at("project"),
                            member,
                            TRY(credits_in(row, "credits")),
                            TRY(about("quota", gpus_in(row.value("quota", Json())))),
                            lowercase(row.at("user").get<std::string>())};
}

Result<http::Response> import_roster(const Call& call) {
  TRY(control::check_administrator(call.caller, "import a list"));
  std::vector<control::RosterRow> rows;
  for (const auto& row : call.body["rows"]) {
    const auto line = row.value("line", std::ssize(rows) + 1);
    rows.push_back(TRY(about(fmt::format("line {}", line), roster_row_in(row, line))));
  }
  const bool is_dry_run = call.body.value("dry_run", false);
  control::RosterImport done;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    done = TRY(control::import_roster(call.caller, rows, snapshot.books(now), snapshot.node()));
    return is_dry_run ? std::vector<Change>() : std::move(done.changes);
  }));
  auto projects = Json::array();
  for (const auto& effect : done.effects) {
    projects.push_back({{"name", effect.project.name},
                        {"created", effect.is_new},
                        {"quota", or_null(effect.project.quota, amount)},
                        {"members_added", effect.members_added},
                        {"limits_changed", effect.limits_changed},
                        {"credits_granted", exact(effect.granted)}});
  }
  return json_response({{"dry_run", is_dry_run},
                        {"rows", rows.size()},
                        {"projects", projects},
                        {"warnings", done.warnings}});
}

}  // namespace

std::vector<Route> project_routes() {
  return {{"listProjects", list_projects},     {"getProject", get_project},
          {"createProject", create_project},   {"updateProject", update_project},
          {"deleteProject", delete_project},   {"addMember", add_member},
          {"removeMember", remove_member},     {"grantCredits", move_credits<1>},
          {"revokeCredits", move_credits<-1>}, {"closeAccount", close_account},
          {"importProjects", import_roster}};
}

}  // namespace tranche::api

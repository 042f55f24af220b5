#include "api/call.h"
#include "api/edits.h"
#include "api/views.h"
#include "control/access.h"
#include "control/project_commands.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Controller;

Member member_named(const std::string& name) {
  if (name.starts_with('@')) return {name, os::find_group(name.substr(1))};
  const auto account = os::find_account(name);
  return account ? Member{account->name, account->uid} : Member{name, std::nullopt};
}

Result<http::Response> present(const Call& call, const std::string& name, unsigned status = 200) {
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto* project = TRY(control::project_for(call.caller, controller.state(), name));
    Json view;
    for (auto& each : project_views(call.caller, controller)) {
      if (each["name"] == name) view = std::move(each);
    }
    view["warnings"] = control::warnings_about(*project, controller.situation(os::now()));
    return json_response(view, status);
  });
}

Result<http::Response> list_projects(const Call& call) {
  call.backend->look_at_cards();
  return json_response(call.read(
      [&](const Controller& controller) { return project_views(call.caller, controller); }));
}

Result<http::Response> get_project(const Call& call) {
  call.backend->look_at_cards();
  return present(call, call.names.at(0));
}

Result<http::Response> create_project(const Call& call) {
  const auto edit = TRY(project_edit_in(call.body, *call.backend->catalog));
  const auto project = TRY(call.commit([&](const Controller& controller, Time now) {
    return control::create_project(call.caller, call.body["name"], edit, controller.state(),
                                   controller.node(), now);
  }));
  return present(call, project.name, 201);
}

Result<http::Response> update_project(const Call& call) {
  const auto edit = TRY(project_edit_in(call.body, *call.backend->catalog));
  const auto project = TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::edit_project(call.caller, call.names.at(0), edit, controller.state(),
                                 controller.node());
  }));
  return present(call, project.name);
}

Result<http::Response> delete_project(const Call& call) {
  const auto deleted = TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::delete_project(call.caller, call.names.at(0), controller.state());
  }));
  return json_response({{"name", deleted.name}});
}

Result<http::Response> add_member(const Call& call) {
  const auto member = member_named(call.names.at(1));
  control::Setter<MilliGpus> limit;
  if (const auto text = call.parameter("limit")) {
    limit.emplace(TRY(about("limit", gpus_in(*text == "none" ? Json() : Json(*text)))));
  }
  const auto project = TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::add_member(call.caller, call.names.at(0), member, controller.state(), limit);
  }));
  return present(call, project.name);
}

Result<http::Response> remove_member(const Call& call) {
  const auto member = member_named(call.names.at(1));
  const auto project = TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::remove_member(call.caller, call.names.at(0), member, controller.state());
  }));
  return present(call, project.name);
}

}  // namespace

std::vector<Route> project_routes() {
  return {{"listProjects", list_projects},   {"getProject", get_project},
          {"createProject", create_project}, {"updateProject", update_project},
          {"deleteProject", delete_project}, {"addMember", add_member},
          {"removeMember", remove_member}};
}

}  // namespace tranche::api

#include "api/call.h"
#include "api/views.h"
#include "control/access.h"
#include "control/project_commands.h"
#include "os/accounts.h"

namespace tranche::api {
namespace {

using control::Controller;

Result<control::AmountOrDefault> amount_in(const Json& value, std::string_view key) {
  if (value.is_null()) return std::nullopt;
  return MilliGpus{TRY(about(key, thousandths_in(value)))};
}

Result<control::ProjectEdit> edit_in(const Call& call) {
  control::ProjectEdit edit;
  const auto& body = call.body;
  if (body.contains("quota")) edit.quota.emplace(TRY(amount_in(body["quota"], "quota")));
  if (body.contains("limit")) edit.limit.emplace(TRY(amount_in(body["limit"], "limit")));
  const auto model_limits = body.value("model_limits", Json::object());
  for (const auto& [model, limit] : model_limits.items()) {
    edit.model_limits[call.backend->catalog->canonical_name(model)] =
        TRY(amount_in(limit, "model_limits"));
  }
  return edit;
}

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
    view["warnings"] = control::warnings_about(*project, controller.state(), controller.node());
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
  const auto edit = TRY(edit_in(call));
  const auto project = TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::create_project(call.caller, call.body["name"], edit, controller.state(),
                                   controller.node());
  }));
  return present(call, project.name, 201);
}

Result<http::Response> update_project(const Call& call) {
  const auto edit = TRY(edit_in(call));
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

template <auto command>
Result<http::Response> change_member(const Call& call) {
  const auto member = member_named(call.names.at(1));
  const auto project = TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return command(call.caller, call.names.at(0), member, controller.state());
  }));
  return present(call, project.name);
}

}  // namespace

std::vector<Route> project_routes() {
  return {{"listProjects", list_projects},
          {"getProject", get_project},
          {"createProject", create_project},
          {"updateProject", update_project},
          {"deleteProject", delete_project},
          {"addMember", change_member<control::add_member>},
          {"removeMember", change_member<control::remove_member>}};
}

}  // namespace tranche::api

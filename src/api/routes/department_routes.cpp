#include "api/bodies/requests.h"
#include "api/router/call.h"
#include "api/views/views.h"
#include "control/projects/department_commands.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Result<http::Response> present_department(const Call& call, const std::string& name,
                                          unsigned status = 200) {
  const auto snapshot = call.snapshot();
  const auto& department = *TRY(control::department_named(snapshot->state(), name));
  auto view = department_view(department, *snapshot);
  view["warnings"] = control::warnings_about(department, snapshot->scheduler_input(os::now()));
  return json_response(view, status);
}

Result<http::Response> list_departments(const Call& call) {
  return json_response(call.read([](const Snapshot& snapshot) {
    auto views = Json::array();
    for (const auto& [name, department] : snapshot.state().departments) {
      views.push_back(department_view(department, snapshot));
    }
    return views;
  }));
}

Result<http::Response> get_department(const Call& call) {
  return present_department(call, call.names.at(0));
}

Result<http::Response> create_department(const Call& call) {
  const auto edit = TRY(quota_edit_in(call.body));
  const auto department = TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::create_department(call.caller, call.body["name"], edit, snapshot.state(), now);
  }));
  return present_department(call, department.name, 201);
}

Result<http::Response> update_department(const Call& call) {
  const auto edit = TRY(quota_edit_in(call.body));
  const auto department = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::edit_department(call.caller, call.names.at(0), edit, snapshot.state());
  }));
  return present_department(call, department.name);
}

Result<http::Response> delete_department(const Call& call) {
  const auto deleted = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::delete_department(call.caller, call.names.at(0), snapshot.state());
  }));
  return json_response({{"name", deleted.name}});
}

}  // namespace

std::vector<Route> department_routes() {
  return {{"listDepartments", list_departments},
          {"getDepartment", get_department},
          {"createDepartment", create_department},
          {"updateDepartment", update_department},
          {"deleteDepartment", delete_department}};
}

}  // namespace tranche::api

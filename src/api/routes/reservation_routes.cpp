#include "api/bodies/windows.h"
#include "api/router/call.h"
#include "api/views/views.h"
#include "control/fleet/window_commands.h"
#include "control/round/carry_out.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

Result<http::Response> present_window(const Call& call, const std::string& name, unsigned status) {
  const auto snapshot = call.snapshot();
  const auto& window = *TRY(control::window_named(snapshot->state(), name));
  auto view = window_view(window, *snapshot, os::now());
  // They name other people's jobs.
  if (call.caller.administrator) {
    view["warnings"] = control::warnings_about(window, snapshot->scheduler_input(os::now()),
                                               snapshot->settings().calendar);
  }
  return json_response(view, status);
}

Result<http::Response> get_reservation(const Call& call) {
  return present_window(call, call.names.at(0), 200);
}

Result<http::Response> list_reservations(const Call& call) {
  const auto snapshot = call.snapshot();
  const auto project = call.parameter("project");
  Json::array_t views;
  for (const auto& [name, window] : snapshot->state().windows) {
    if (project.value_or(window.project) == window.project)
      views.push_back(window_view(window, *snapshot, os::now()));
  }
  std::ranges::stable_sort(views, {},
                           [](const Json& view) { return view["start"].get<std::string>(); });
  return json_response(views);
}

Result<http::Response> create_reservation(const Call& call) {
  const auto calendar = call.snapshot()->settings().calendar;
  const auto order = TRY(window_in(call.body, *call.backend->catalog, calendar, os::now()));
  TRY(control::carry_out(*call.backend->service, call.audit, [&](control::Draft& draft) {
    return control::create_reservation(draft, call.caller, order, calendar);
  }));
  return present_window(call, order.name, 201);
}

Result<http::Response> delete_reservation(const Call& call) {
  const auto deleted = TRY(call.commit([&](const control::Snapshot& snapshot, Time /*now*/) {
    return control::delete_window(call.caller, call.names.at(0), snapshot.state());
  }));
  return json_response({{"name", deleted.name}});
}

}  // namespace

std::vector<Route> reservation_routes() {
  return {{"listReservations", list_reservations},
          {"getReservation", get_reservation},
          {"createReservation", create_reservation},
          {"deleteReservation", delete_reservation}};
}

}  // namespace tranche::api

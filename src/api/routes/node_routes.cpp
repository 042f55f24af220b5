#include "api/bodies/windows.h"
#include "api/router/call.h"
#include "api/views/views.h"
#include "control/fleet/node_commands.h"
#include "control/fleet/restoring.h"
#include "control/fleet/window_commands.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Json nodes_in(const Call& call, const std::optional<std::string>& name = {}) {
  auto nodes = node_views(*call.snapshot(), name);
  for (auto& node : nodes) name_outside_users(node);
  return nodes;
}

Result<http::Response> list_nodes(const Call& call) {
  call.backend->look_at_cards();
  return json_response(nodes_in(call));
}

Result<http::Response> plan_drain(const Call& call, std::optional<std::int64_t> card) {
  const auto calendar = call.snapshot()->settings().calendar;
  auto asked = Json::object();
  for (const auto* key : {"start", "duration", "repeat", "reason"})
    asked[key] = or_null(call.parameter(key));
  const auto order = TRY(window_in(asked, *call.backend->catalog, calendar, os::now()));
  std::vector<std::string> warnings;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    control::Draft draft(snapshot.scheduler_input(now));
    const auto part = TRY(control::find_part(snapshot, call.names.at(0), card));
    const auto name = TRY(control::plan_drain(draft, call.caller, part, order, calendar));
    warnings =
        control::warnings_about(draft.state().windows.at(name), draft.scheduler_input(), calendar);
    return draft.changes();
  }));
  auto node = nodes_in(call, call.names.at(0)).at(0);
  node["warnings"] = warnings;
  return json_response(node);
}

Result<http::Response> drain_node(const Call& call) {
  const auto card = TRY(call.number("card"));
  if (call.parameter("start") || call.parameter("duration") || call.parameter("repeat"))
    return plan_drain(call, card);
  TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) -> Result<Maintenance> {
    return control::drain(call.caller, TRY(control::find_part(snapshot, call.names.at(0), card)),
                          call.parameter("reason").value_or(""), snapshot.state());
  }));
  return json_response(nodes_in(call, call.names.at(0)).at(0));
}

Result<http::Response> resume_node(const Call& call) {
  const auto card = TRY(call.number("card"));
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    const auto part = TRY(control::find_part(snapshot, call.names.at(0), card));
    auto changes =
        control::end_drains_of(part, snapshot.state(), snapshot.settings().calendar, now);
    changes.emplace_back(TRY(control::resume(call.caller, part, snapshot.state(), now)));
    return changes;
  }));
  return json_response(nodes_in(call, call.names.at(0)).at(0));
}

Result<http::Response> release_disk(const Call& call) {
  TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) -> Result<Setting> {
    TRY(control::find_part(snapshot, call.names.at(0), std::nullopt));
    return control::release_local_disk(call.caller, call.parameter("disk").value_or(""),
                                       snapshot.state());
  }));
  return json_response(nodes_in(call, call.names.at(0)).at(0));
}

}  // namespace

std::vector<Route> node_routes() {
  return {{"listNodes", list_nodes},
          {"drainNode", drain_node},
          {"resumeNode", resume_node},
          {"releaseLocalDisk", release_disk}};
}

}  // namespace tranche::api

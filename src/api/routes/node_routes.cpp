#include "api/router/call.h"
#include "api/views/views.h"
#include "control/fleet/node_commands.h"
#include "control/fleet/restoring.h"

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

Result<http::Response> drain_node(const Call& call) {
  const auto card = TRY(call.number("card"));
  TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) -> Result<Maintenance> {
    return control::drain(call.caller, TRY(control::find_part(snapshot, call.names.at(0), card)),
                          call.parameter("reason").value_or(""), snapshot.state());
  }));
  return json_response(nodes_in(call, call.names.at(0)).at(0));
}

Result<http::Response> resume_node(const Call& call) {
  const auto card = TRY(call.number("card"));
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<Maintenance> {
    return control::resume(call.caller, TRY(control::find_part(snapshot, call.names.at(0), card)),
                           snapshot.state(), now);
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

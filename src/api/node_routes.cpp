#include "api/call.h"
#include "api/views.h"
#include "control/node_commands.h"

namespace tranche::api {
namespace {

using control::Controller;

Json node_in(const Call& call) {
  auto node = call.read(node_view);
  name_outside_users(node);
  return node;
}

Result<http::Response> list_nodes(const Call& call) {
  call.backend->look_at_cards();
  return json_response(Json::array({node_in(call)}));
}

Result<http::Response> drain_node(const Call& call) {
  const control::NodePart part{call.names.at(0), TRY(call.number("card"))};
  TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::drain(call.caller, part, call.parameter("reason").value_or(""),
                          controller.state(), controller.node());
  }));
  return json_response(node_in(call));
}

Result<http::Response> resume_node(const Call& call) {
  const control::NodePart part{call.names.at(0), TRY(call.number("card"))};
  TRY(call.commit([&](const Controller& controller, Time /*now*/) {
    return control::resume(call.caller, part, controller.state(), controller.node());
  }));
  return json_response(node_in(call));
}

}  // namespace

std::vector<Route> node_routes() {
  return {{"listNodes", list_nodes}, {"drainNode", drain_node}, {"resumeNode", resume_node}};
}

}  // namespace tranche::api

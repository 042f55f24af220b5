#include "api/router/call.h"
#include "api/router/description.h"
#include "api/views/views.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Result<http::Response> get_health(const Call& call) {
  const auto trouble = call.snapshot()->store_trouble();
  if (trouble) return Failure(*trouble);
  return json_response({{"status", "ok"}});
}

Result<http::Response> get_description(const Call& /*call*/) {
  return http::Response{200, std::string(description_text())};
}

Result<http::Response> get_status(const Call& call) {
  call.backend->look_at_cards();
  auto notices = call.backend->platform->notices();
  auto view = call.read([&](const Snapshot& snapshot) {
    for (const auto& error : {snapshot.conditions().shares_refused, snapshot.store_trouble()}) {
      if (error) notices.push_back(error->message);
    }
    auto node = status_view(call.caller, snapshot);
    node["projects"] = project_views(call.caller, snapshot);
    return node;
  });
  view["notices"] = notices;
  name_outside_users(view);
  return json_response(view);
}

Result<http::Response> examine(const Call& call) {
  const auto checks = call.backend->platform->inventory().examine(call.caller.administrator);
  return json_response(report_view(checks, call.backend->simulated()));
}

}  // namespace

std::vector<Route> server_routes() {
  return {{"getHealth", get_health},
          {"getDescription", get_description},
          {"getStatus", get_status},
          {"examine", examine}};
}

}  // namespace tranche::api

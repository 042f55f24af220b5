// The set-up as a file.

#include "api/bodies/setup_file.h"
#include "control/auth/access.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

Result<http::Response> export_setup(const Call& call) {
  TRY(control::check_administrator(call.caller, "export the set-up"));
  const auto snapshot = call.snapshot();
  return json_response(
      {{"text", control::as_toml(control::setup_in(snapshot->state(), snapshot->settings().calendar,
                                                   os::now()))}});
}

Result<http::Response> apply_setup(const Call& call) {
  TRY(control::check_administrator(call.caller, "apply a set-up"));
  const auto setup = TRY(setup_in(call));
  const bool is_dry_run = call.body.value("dry_run", false);
  control::AppliedSetup done;
  TRY(call.commit([&](const control::Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    done = TRY(control::apply_setup(call.caller, setup, snapshot, now));
    return is_dry_run ? std::vector<Change>() : std::move(done.changes);
  }));
  auto changes = Json::array();
  for (const auto& [action, title, details] : done.differences)
    changes.push_back({{"action", action}, {"subject", title}, {"details", details}});
  return json_response({{"dry_run", is_dry_run},
                        {"changes", changes},
                        {"kept", done.kept},
                        {"warnings", done.warnings}});
}

}  // namespace

std::vector<Route> setup_routes() {
  return {{"exportSetup", export_setup}, {"applySetup", apply_setup}};
}

}  // namespace tranche::api

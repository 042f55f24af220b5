#include "api/views.h"
#include "cli/commands.h"
#include "cli/screens.h"
#include "cli/session.h"
#include "server/doctor.h"

namespace tranche::cli {

Result<int> show_status(Session& session) {
  session.present(TRY(session.get({{"status"}})), status_screen);
  return 0;
}

Result<int> examine(Session& session) {
  auto report = session.call("POST", {{"doctor"}});
  if (!report && session.lost_contact() && session.is_local()) {
    auto checks = server::examine_without_server();
    checks.push_back({"server", Check::Status::failed, report.error().message});
    report = api::report_view(checks, false);
  }
  session.present(TRY(report), report_screen);
  return report->at("ok") == true ? 0 : 1;
}

}  // namespace tranche::cli

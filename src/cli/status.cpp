#include "cli/commands.h"
#include "cli/screens.h"
#include "cli/session.h"

namespace tranche::cli {

Result<int> show_status(Session& session) {
  session.present(TRY(session.get({{"status"}})), status_screen);
  return 0;
}

}  // namespace tranche::cli

#include "cli/output/screens.h"
#include "cli/parser/commands.h"
#include "cli/parser/session.h"

namespace tranche::cli {

Result<int> show_status(Session& session) {
  session.present(TRY(session.get({{"status"}})), status_screen);
  return 0;
}

}  // namespace tranche::cli

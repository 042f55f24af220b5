#include "cli/print.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "server/state_folder.h"
#include "server/stores.h"

namespace tranche::cli {
namespace {

Result<int> move(Session& session, const Arguments& typed) {
  const auto& fields = typed.fields;
  const auto folder = fields.contains("state_dir") ? os::Path(fields.at("state_dir"))
                                                   : server::default_state_folder(false);
  const auto rows = TRY(server::move_store(folder, fields.at("database")));
  session.present({{"rows", rows}}, [](const Json& moved) {
    return fmt::format("moved {} rows. From now on, serve with --database.\n",
                       shown(moved.at("rows")));
  });
  return 0;
}

}  // namespace

Noun store_noun() {
  return {"store",
          "Where a server keeps its state",
          {{"move",
            "Move a stopped server's SQLite store into an empty PostgreSQL database",
            move,
            {value("--state-dir", "DIR", "That server's (default /var/lib/tranche)"),
             required_value("--database", "URL", "postgresql://USER@HOST/NAME")}}}};
}

}  // namespace tranche::cli

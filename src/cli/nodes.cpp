#include "cli/commands.h"
#include "cli/screens.h"
#include "cli/session.h"

namespace tranche::cli {

Result<int> list_nodes(Session& session) {
  session.present(TRY(session.get({{"nodes"}})), nodes_screen);
  return 0;
}

Result<int> change_node(Session& session, const char* change, const std::string& name,
                        const Fields& fields) {
  session.present(TRY(session.call("POST", {{"nodes", name, change}, fields})), node_screen);
  return 0;
}

}  // namespace tranche::cli

#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/commands.h"
#include "cli/parser/session.h"

namespace tranche::cli {

Result<int> list_nodes(Session& session) {
  session.present(TRY(session.get({{"nodes"}})), nodes_screen);
  return 0;
}

Result<int> change_node(Session& session, const char* change, const std::string& name,
                        const Fields& fields) {
  const auto node = TRY(session.call("POST", {{"nodes", name, change}, fields}));
  session.present(node, node_screen);
  if (std::string_view(change) != "resume" || fields.contains("card") || session.wants_json())
    return 0;
  for (const auto& card : node.at("cards")) {
    if (card.at("healthy") == true && card.at("drained").is_null()) continue;
    tell(
        fmt::format("card {0} stays out of service. To put it back: tranche node resume {1} "
                    "--card {0}",
                    shown(card.at("index")), name));
  }
  return 0;
}

}  // namespace tranche::cli

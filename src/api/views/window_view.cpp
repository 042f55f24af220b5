#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/fleet/windows.h"

namespace tranche::api {

Json window_view(const Window& window, const control::Snapshot& snapshot, Time now) {
  const auto& calendar = snapshot.settings().calendar;
  const auto& cluster = snapshot.cluster();
  const auto closure = control::closure_of(window, cluster, calendar, now);
  auto cards = Json::array();
  for (const auto& entry : closure.cards) {
    const auto& node = cluster.nodes()[entry.first];
    for_each_card(entry.second, [&](std::size_t card) {
      cards.push_back({{"node", node.can(Capability::multi_node) ? Json(node.name) : Json()},
                       {"index", card},
                       {"uuid", node.cards[card].uuid},
                       {"model", node.cards[card].model}});
    });
  }
  return {{"name", window.name},
          {"kind", window.is_drain() ? "drain" : "reservation"},
          {"project", text_or_null(window.project)},
          {"node", text_or_null(window.node)},
          {"card", or_null(window.card)},
          {"gpus", window.is_drain() ? std::ssize(cards) : window.gpus},
          {"gpu_model", or_null(window.gpu_model)},
          {"cards", cards},
          {"state", closure.start <= now ? "active" : "planned"},
          {"start", to_text(closure.start)},
          {"end", to_text(closure.end)},
          {"when", closure.window.when},
          {"duration_seconds", seconds(window.duration)},
          {"repeat", window.is_weekly ? Json("weekly") : Json()},
          {"reason", text_or_null(window.reason)},
          {"created_by", window.created_by},
          {"warnings", Json::array()}};
}

}  // namespace tranche::api

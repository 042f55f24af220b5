#include <algorithm>

#include "api/router/call.h"
#include "control/fleet/pool_commands.h"
#include "core/text.h"

namespace tranche::api {
namespace {

using control::Snapshot;

const NodeInfo* site_named(const Snapshot& snapshot, const std::string& name) {
  const auto& sites = snapshot.sites();
  const auto found = std::ranges::lower_bound(
      sites, name, {}, [](const NodeInfo& site) -> const std::string& { return site.node.name; });
  return found != sites.end() && found->node.name == name ? &*found : nullptr;
}

Json member_view(const std::string& name, const Membership& member, const Snapshot& snapshot) {
  const auto* site = site_named(snapshot, name);
  const char* state = site != nullptr && site->is_set_up ? "ready" : "setting-up";
  auto message = site != nullptr ? site->obstacle : std::nullopt;
  if (message) state = "blocked";
  if (member.leaving) std::tie(state, message) = std::pair("draining", member.leaving);
  return {{"name", name},
          {"state", state},
          {"message", or_null(message)},
          {"devices", site != nullptr ? site->devices : 0}};
}

/// Why it cannot have another node now. Absent if it can.
std::optional<std::string> shortage_of(const Pool& pool, const Snapshot& snapshot) {
  std::string example;
  for (const auto& site : snapshot.sites()) {
    if (!site.pool.empty() || !control::is_made_for(pool, site)) continue;
    const auto obstacle = control::obstacle_to_joining(pool, site);
    if (!obstacle) return std::nullopt;
    example = fmt::format(" {} cannot join: {}.", site.node.name, *obstacle);
  }
  if (!pool.ordered.empty()) return "it waits for the nodes that it has had provisioned.";
  return fmt::format(
      "no spare node suits it, with at least {} of {}.{}\nSee what each has: tranche node list. To "
      "add one: kubectl label node NAME tranche.dev/managed=true",
      counted(static_cast<std::size_t>(pool.accelerator.count), "card"), pool.accelerator.model,
      example);
}

Json pool_view(const Pool& pool, const Snapshot& snapshot) {
  auto nodes = Json::array();
  int devices = 0;
  bool is_settled = !pool.deleted && std::ssize(pool.nodes) <= pool.size;
  for (const auto& [name, member] : pool.nodes) {
    const auto& view = nodes.emplace_back(member_view(name, member, snapshot));
    devices += view["devices"].get<int>();
    is_settled = is_settled && member.accelerator == pool.accelerator &&
                 (view["state"] == "ready" || view["state"] == "blocked");
  }
  const bool is_short = std::ssize(pool.nodes) < pool.size;
  const auto shortage = is_short ? shortage_of(pool, snapshot) : std::nullopt;
  const auto& [model, count, layout] = pool.accelerator;
  return {{"name", pool.name},
          {"model", model},
          {"count", count},
          {"partition_size", layout == "off" ? Json() : Json(layout)},
          {"num_nodes", pool.size},
          {"min_nodes", pool.least},
          {"max_nodes", pool.most},
          {"zone", or_null(pool.zone)},
          {"machine_type", or_null(pool.machine_type)},
          {"automatic", pool.automatic},
          {"deleting", pool.deleted},
          {"settled", is_settled && (!is_short || shortage)},
          {"notice", or_null(pool.trouble ? pool.trouble : shortage)},
          {"nodes", nodes},
          {"devices", devices},
          {"created_at", to_text(pool.created_at)}};
}

Result<control::PoolEdit> edit_in(const Call& call) {
  TRY(call.needs(Capability::pools));
  if (call.read([](const Snapshot& each) { return each.settings().only_watches; })) {
    return fail(Code::invalid_state,
                "Tranche only watches this cluster.\nTo let it govern, upgrade the chart with "
                "--set watchOnly=false.");
  }
  control::PoolEdit edit{.accelerator = optional_at<std::string>(call.body, "accelerator"),
                         .zone = optional_at<std::string>(call.body, "zone"),
                         .machine_type = optional_at<std::string>(call.body, "machine_type")};
  edit.size = optional_at<int>(call.body, "num_nodes");
  edit.least = optional_at<int>(call.body, "min_nodes");
  edit.most = optional_at<int>(call.body, "max_nodes");
  return edit;
}

control::PoolContext context_of(const Call& call, const Snapshot& snapshot) {
  return {snapshot.state(), *call.backend->catalog, snapshot.sites()};
}

Result<http::Response> present_pool(const Call& call, const Pool& pool, unsigned status = 200) {
  return json_response(
      call.read([&](const Snapshot& snapshot) { return pool_view(pool, snapshot); }), status);
}

Result<http::Response> list_pools(const Call& call) {
  return json_response(call.read([](const Snapshot& snapshot) {
    auto views = Json::array();
    for (const auto& [name, pool] : snapshot.state().pools)
      views.push_back(pool_view(pool, snapshot));
    return views;
  }));
}

Result<http::Response> get_pool(const Call& call) {
  const auto snapshot = call.snapshot();
  return json_response(
      pool_view(*TRY(control::pool_named(snapshot->state(), call.names.at(0))), *snapshot));
}

Result<http::Response> create_pool(const Call& call) {
  const auto edit = TRY(edit_in(call));
  const auto pool = TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::create_pool(call.caller, call.body["name"], edit, context_of(call, snapshot),
                                now);
  }));
  return present_pool(call, pool, 201);
}

Result<http::Response> update_pool(const Call& call) {
  const auto edit = TRY(edit_in(call));
  return present_pool(call, TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
                        return control::edit_pool(call.caller, call.names.at(0), edit,
                                                  context_of(call, snapshot));
                      })));
}

Result<http::Response> delete_pool(const Call& call) {
  return present_pool(call, TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
                        return control::delete_pool(call.caller, call.names.at(0),
                                                    snapshot.state());
                      })));
}

}  // namespace

std::vector<Route> pool_routes() {
  return {{"listPools", list_pools},
          {"getPool", get_pool},
          {"createPool", create_pool},
          {"updatePool", update_pool},
          {"deletePool", delete_pool}};
}

}  // namespace tranche::api

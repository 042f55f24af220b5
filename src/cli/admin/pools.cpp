#include <thread>

#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

std::string pools_screen(const Json& pools) {
  std::vector<Row> rows{{"POOL", "CARDS", "PARTITIONS", "NODES", "BOUNDS", "DEVICES", "ZONE"}};
  for (const auto& pool : pools) {
    rows.push_back(
        {shown(pool.at("name")) + (pool.at("deleting") == true ? " (deleting)" : ""),
         fmt::format("{} {}", shown(pool.at("count")), shown(pool.at("model"))),
         shown(pool.at("partition_size")),
         fmt::format("{} of {}", pool.at("nodes").size(), shown(pool.at("num_nodes"))),
         fmt::format("{} to {}", shown(pool.at("min_nodes")), shown(pool.at("max_nodes"))),
         shown(pool.at("devices")), shown(pool.at("zone"))});
  }
  return table(rows);
}

std::string pool_screen(const Json& pool) {
  auto screen = pools_screen(Json::array({pool}));
  if (!pool.at("nodes").empty()) {
    screen += '\n' + columns_of(pool.at("nodes"), {"NODE", "STATE", "DEVICES", "WHY"},
                                {"name", "state", "devices", "message"});
  }
  return pool.at("notice").is_null() ? screen : screen + notes(Json::array({pool.at("notice")}));
}

Result<Json> edit_in(const Arguments& typed) {
  auto body = body_of(typed.fields);
  for (const auto* key : {"num_nodes", "min_nodes", "max_nodes"}) {
    if (!typed.fields.contains(key)) continue;
    const auto number = parse_integer<std::uint16_t>(trim(typed.fields.at(key)));
    if (!number) {
      return fail(Code::invalid_argument, "{}: \"{}\" is not a count.\nWrite a whole number.", key,
                  printable(typed.fields.at(key)));
    }
    body[key] = *number;
  }
  return body;
}

/// The pool once it has settled. One that is being deleted is then as it last was, with no node.
Result<Json> settled(Session& session, Json pool, const Arguments& typed) {
  constexpr int looks_in_silence = 40;
  for (int looks = 1; pool.at("settled") != true && !typed.has("async"); ++looks) {
    if (looks == looks_in_silence) {
      tell(fmt::format(
          "its nodes are being drained or set up.\nThat goes on if you press Ctrl-C: tranche pool "
          "show {}",
          typed.name()));
    }
    std::this_thread::sleep_for(250ms);
    auto again = session.get({{"pools", typed.name()}});
    if (!again && again.error().code == Code::not_found) {
      pool.update({{"nodes", Json::array()}, {"devices", 0}, {"settled", true}});
    } else if (again || again.error().code != Code::unavailable) {
      pool = TRY(std::move(again));
    }
  }
  return pool;
}

Result<int> create_pool(Session& session, const Arguments& typed) {
  auto body = TRY(edit_in(typed));
  body["name"] = typed.name();
  session.present(TRY(settled(session, TRY(session.call("POST", {{"pools"}}, body)), typed)),
                  pool_screen);
  return 0;
}

Result<int> set_pool(Session& session, const Arguments& typed) {
  const auto pool = TRY(session.call("PATCH", {{"pools", typed.name()}}, TRY(edit_in(typed))));
  session.present(TRY(settled(session, pool, typed)), pool_screen);
  return 0;
}

Result<int> show_pool(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"pools", typed.name()}})), pool_screen);
  return 0;
}

Result<int> list_pools(Session& session, const Arguments& /*typed*/) {
  session.present(TRY(session.get({{"pools"}})), pools_screen);
  return 0;
}

Result<int> delete_pool(Session& session, const Arguments& typed) {
  const auto pool = TRY(session.call("DELETE", {{"pools", typed.name()}}));
  session.present(TRY(settled(session, pool, typed)), [](const Json& gone) {
    return gone.at("settled") == true ? fmt::format("deleted {}\n", shown(gone.at("name")))
                                      : pool_screen(gone);
  });
  return 0;
}

}  // namespace

Noun pool_noun() {
  constexpr auto name = operand("NAME", "The pool");
  constexpr Flag async{"--async", "Return without waiting for its nodes"};
  const auto settings = [&](Flag::Kind accelerator) {
    return std::vector<Flag>{
        name,
        {"--accelerator", "type=MODEL,count=N[,gpu-partition-size=SIZE|auto]", accelerator, "SPEC"},
        value("--num-nodes", "N", "How many nodes it has now (default: 1, or its least)"),
        value("--min-nodes", "N", "Idle nodes are given back, down to this"),
        value("--max-nodes", "N", "Waiting work grows it, up to this"),
        value("--zone", "ZONE", "Only nodes of this zone, or `any`"),
        value("--machine-type", "TYPE", "Only nodes of this instance type, or `any`"),
        async};
  };
  return {
      "pool",
      "Groups of a cluster's nodes, with one card model and MIG layout",
      {{"create", "Make a pool of spare nodes", create_pool, settings(Flag::Kind::required_value)},
       {"set", "Change a pool; nodes that no longer suit are drained", set_pool,
        settings(Flag::Kind::value)},
       {"show", "Show a pool and its nodes", show_pool, {name}},
       {"list", "List the pools", list_pools},
       {"delete", "Drain a pool's nodes, and give them back", delete_pool, {name, async}}}};
}

}  // namespace tranche::cli

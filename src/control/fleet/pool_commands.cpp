#include "control/fleet/pool_commands.h"

#include <algorithm>

#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr int most_nodes = 5000;
/// MIG came with 450.80.02, and the call that names its profiles with this.
constexpr int oldest_driver_for_mig = 510;

/// It is the value of a label.
Result<> check_pool_name(const std::string& name) {
  if (!name.empty() && name.size() <= 40 && !name.starts_with('-') && !name.ends_with('-') &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos) {
    return {};
  }
  return fail_at("name",
                 "\"{}\" cannot name a pool.\nUse up to 40 small letters and digits, with dashes "
                 "between them.",
                 printable(name));
}

Result<std::string> model_in(std::string_view typed, const PoolContext& context) {
  auto model = context.catalog.canonical_name(typed);
  const auto has_it = [&](const NodeInfo& site) {
    return std::ranges::count(site.node.models(), model);
  };
  if (context.catalog.find(model) != nullptr || std::ranges::any_of(context.sites, has_it))
    return model;
  return fail(Code::invalid_argument,
              "\"{}\" is no known model, and no node has it.\nChoose one of: {}.", printable(typed),
              join(context.catalog.names(), ", "));
}

Result<> check_layout(const Accelerator& accelerator, const Catalog& catalog) {
  if (accelerator.layout == "off") return {};
  std::vector<std::string> sizes;
  if (const auto* model = catalog.find(accelerator.model)) {
    for (const auto& each : model->mig) sizes.push_back(each.profile.name);
  }
  if (sizes.empty()) {
    return fail(Code::invalid_argument,
                "a {} has no MIG.\nLeave gpu-partition-size out: its cards can still be shared.",
                accelerator.model);
  }
  if (accelerator.layout == "auto" || std::ranges::count(sizes, accelerator.layout) > 0) return {};
  return fail(Code::invalid_argument, "a {} has no {} partition.\nChoose auto, or one of: {}.",
              accelerator.model, printable(accelerator.layout), join(sizes, ", "));
}

Result<Accelerator> parse_accelerator(std::string_view text, const PoolContext& context) {
  std::map<std::string, std::string_view> values;
  for (const auto part : split(text, ',')) {
    const auto equals = part.find('=');
    const auto key = lowercase(trim(part.substr(0, equals)));
    const bool is_known = key == "type" || key == "count" || key == "gpu-partition-size";
    if (is_known && equals != std::string_view::npos &&
        values.emplace(key, trim(part.substr(equals + 1))).second) {
      continue;
    }
    return fail(Code::invalid_argument,
                "\"{}\" is not one of its settings, or is given twice.\nWrite "
                "type=MODEL,count=N[,gpu-partition-size=SIZE].",
                printable(part));
  }
  if (!values.contains("type")) {
    return fail(Code::invalid_argument,
                "the type is missing.\nWrite type=MODEL,count=N[,gpu-partition-size=SIZE].");
  }
  Accelerator accelerator{TRY(model_in(values["type"], context))};
  if (values.contains("count")) accelerator.count = parse_integer<int>(values["count"]).value_or(0);
  if (accelerator.count < 1 || accelerator.count > most_cards_in_a_node) {
    return fail(Code::invalid_argument,
                "only whole cards join a pool, from 1 to {} of each node.\nWrite a count like 4. "
                "For parts of a card, add gpu-partition-size.",
                most_cards_in_a_node);
  }
  if (values.contains("gpu-partition-size"))
    accelerator.layout = profile_name(values["gpu-partition-size"]);
  TRY(check_layout(accelerator, context.catalog));
  return accelerator;
}

/// GKE's A2 machine types say in their names what they have.
Result<> check_machine_type(const Pool& pool) {
  const auto type = pool.machine_type.value_or("");
  const auto parts = split(type, '-');
  if (parts.size() != 3 || parts[0] != "a2" || !parts[2].ends_with('g')) return {};
  const auto count = parse_integer<int>(parts[2].substr(0, parts[2].size() - 1));
  const auto* model = parts[1] == "ultragpu" ? "nvidia-a100-80gb" : "nvidia-a100-40gb";
  if (!count || (pool.accelerator.count <= *count && pool.accelerator.model == model)) return {};
  return fail(
      Code::invalid_argument,
      "machine type {0} has {1} of model {2}.\nWrite type={2},count={3}, or choose another.",
      printable(type), counted(static_cast<std::size_t>(*count), "card"), model, *count);
}

bool is_too_old_for(const Pool& pool, const NodeInfo& site) {
  return pool.accelerator.layout != "off" &&
         branch_of(site.node.driver_version) < oldest_driver_for_mig;
}

Result<> check_drivers(const Pool& pool, std::span<const NodeInfo> sites) {
  const NodeInfo* too_old = nullptr;
  for (const auto& site : sites) {
    if (!is_made_for(pool, site)) continue;
    if (!is_too_old_for(pool, site)) return {};
    too_old = &site;
  }
  if (too_old == nullptr) return {};
  return fail(Code::invalid_argument,
              "MIG needs driver {} or later, and the nodes with those cards have older ones, such "
              "as {}.\nUpgrade them, or leave gpu-partition-size out.",
              oldest_driver_for_mig, printable(too_old->node.driver_version));
}

Result<> set_bounds(Pool& pool, const PoolEdit& edit) {
  // A pool that never scaled keeps to its size.
  if (edit.size && !edit.least && !edit.most && pool.least == pool.most)
    pool.least = pool.most = *edit.size;
  pool.least = edit.least.value_or(pool.least);
  pool.most = edit.most.value_or(pool.most);
  pool.size = edit.size.value_or(std::max(pool.least, std::min(pool.size, pool.most)));
  if (0 <= pool.least && pool.least <= pool.size && pool.size <= pool.most &&
      pool.most <= most_nodes) {
    return {};
  }
  return fail(Code::invalid_argument,
              "a pool cannot have {} nodes, between {} and {}.\nKeep --num-nodes between "
              "--min-nodes and --max-nodes, and all of them from 0 to {}.",
              pool.size, pool.least, pool.most, most_nodes);
}

Result<Pool> edited_pool(Pool pool, const PoolEdit& edit, const PoolContext& context) {
  if (edit.accelerator)
    pool.accelerator = TRY(about("accelerator", parse_accelerator(*edit.accelerator, context)));
  for (const auto& [given, kept] :
       {std::tie(edit.zone, pool.zone), std::tie(edit.machine_type, pool.machine_type)}) {
    if (!given) continue;
    kept = *given == "any" ? std::nullopt : given;
    if (!given->empty() && characters_in(*given) <= 63 && printable(*given) == *given) continue;
    return fail(Code::invalid_argument,
                "a zone or a machine type has 1 to 63 characters.\nWrite it as the nodes' labels "
                "have it.");
  }
  pool.automatic = false;
  TRY(set_bounds(pool, edit));
  TRY(check_machine_type(pool));
  TRY(check_drivers(pool, context.sites));
  return pool;
}

}  // namespace

Result<const Pool*> pool_named(const State& state, const std::string& name) {
  if (const auto found = state.pools.find(name); found != state.pools.end()) return &found->second;
  return fail(Code::not_found, "there is no pool \"{}\".\nSee them: tranche pool list",
              printable(name));
}

Result<Pool> create_pool(const Caller& caller, const std::string& name, const PoolEdit& edit,
                         const PoolContext& context, Time now) {
  TRY(check_administrator(caller, "make a pool"));
  TRY(check_pool_name(name));
  if (context.state.pools.contains(name)) {
    return fail(Code::invalid_state,
                "there is already a pool \"{0}\".\nChoose another name, or change it: tranche pool "
                "set {0}",
                name);
  }
  Pool pool{.name = name, .created_at = now};
  if (edit.least || edit.most) {
    pool.size = pool.least = 0;
    pool.most = std::max({edit.least.value_or(0), edit.size.value_or(0), 1});
  }
  return edited_pool(std::move(pool), edit, context);
}

Result<Pool> edit_pool(const Caller& caller, const std::string& name, const PoolEdit& edit,
                       const PoolContext& context) {
  TRY(check_administrator(caller, "change a pool"));
  const auto& pool = *TRY(pool_named(context.state, name));
  if (!pool.deleted) return edited_pool(pool, edit, context);
  return fail(Code::invalid_state,
              "pool \"{}\" is being deleted.\nWait for that, and make it again.", name);
}

Result<Pool> delete_pool(const Caller& caller, const std::string& name, const State& state) {
  TRY(check_administrator(caller, "delete a pool"));
  auto pool = *TRY(pool_named(state, name));
  pool.deleted = true;
  pool.size = pool.least = pool.most = 0;
  return pool;
}

std::vector<std::size_t> cards_taken(const Accelerator& accelerator, const Node& node) {
  std::vector<std::size_t> taken;
  for (std::size_t index = 0; index < node.cards.size(); ++index) {
    if (node.cards[index].model == accelerator.model && std::ssize(taken) < accelerator.count)
      taken.push_back(index);
  }
  return taken;
}

bool is_made_for(const Pool& pool, const NodeInfo& site) {
  // A machine of one's own has no type, and so suits any.
  const bool has_type = site.machine_type.empty() ||
                        pool.machine_type.value_or(site.machine_type) == site.machine_type;
  return has_type && pool.zone.value_or(site.node.zone) == site.node.zone &&
         std::ssize(cards_taken(pool.accelerator, site.node)) == pool.accelerator.count;
}

std::optional<std::string> obstacle_to_joining(const Pool& pool, const NodeInfo& site) {
  if (site.obstacle) return site.obstacle;
  if (is_too_old_for(pool, site)) return "its driver is too old for MIG";
  if (pool.accelerator.layout == "auto" && !site.takes_claims)
    return "partitions on demand need Dynamic Resource Allocation, and a runtime that reads CDI";
  const auto must_switch = [&](std::size_t card) {
    return site.in_mig_mode.contains(site.node.cards[card].uuid) !=
           (pool.accelerator.layout != "off");
  };
  if (!site.may_change_mig_mode &&
      std::ranges::any_of(cards_taken(pool.accelerator, site.node), must_switch)) {
    return "its MIG mode would have to change, which the chart's node.changeMigMode does not allow";
  }
  return std::nullopt;
}

}  // namespace tranche::control

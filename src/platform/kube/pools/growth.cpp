#include "platform/kube/pools/growth.h"

#include <algorithm>

#include "platform/kube/capabilities.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pools/membership.h"
#include "scheduler/scheduler.h"

namespace tranche::kube {
namespace {

constexpr int most_nodes_at_a_time = 64;
constexpr int most_nodes_of_an_automatic_pool = 100;

/// The nodes that the pool could have besides its own.
std::vector<Node> room_to_grow(const Pool& pool, const ClusterCache& cache, const Fleet& fleet,
                               const State& state) {
  const auto wanted =
      static_cast<std::size_t>(std::clamp(pool.most - pool.size, 0, most_nodes_at_a_time));
  std::vector<Node> nodes;
  const auto obtained = std::ssize(pool.nodes) + std::ssize(pool.ordered);
  if (wanted == 0 || obtained < pool.size) return nodes;
  for (const auto* site : spares_for(pool, fleet, state)) {
    if (nodes.size() < wanted) nodes.push_back(fleet.node_in(pool, *site));
  }
  auto likely = cache.settings->provision.empty() ? std::nullopt : fleet.likely_node_of(pool);
  while (likely && nodes.size() < wanted)
    nodes.emplace_back(*likely).name = fmt::format("{} {}", pool.name, nodes.size());
  return nodes;
}

/// One for each model of the spare nodes, and for `model` if it can be provisioned, unless a pool
/// already has that size.
void add_automatic(std::map<std::string, Pool>& pools, const std::string& layout,
                   const std::string& model, const ClusterCache& cache, const Fleet& fleet,
                   const State& state) {
  std::map<std::string, int> counts;
  for (const auto& site : fleet.sites()) {
    if (!site.pool.empty()) continue;
    for (const auto& each : site.node.models()) {
      const auto count = static_cast<int>(std::ranges::count(site.node.cards, each, &Card::model));
      counts[each] = std::max(counts[each], count);
    }
  }
  if (!model.empty() && !cache.settings->provision.empty()) counts.emplace(model, 1);
  for (const auto& [each, count] : counts) {
    auto name = fmt::format("auto-{}{}", each.starts_with("nvidia-") ? each.substr(7) : each,
                            layout == "off" ? "" : '-' + (layout == "auto" ? "mig" : layout));
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
    const Accelerator accelerator{each, count, layout};
    const auto has_it = [&](const auto& entry) {
      return entry.first == name || (entry.second.accelerator.model == accelerator.model &&
                                     entry.second.accelerator.layout == layout);
    };
    if (std::ranges::any_of(state.pools, has_it) ||
        (layout != "off" && !usual_geometry(*cache.catalog, each, layout))) {
      continue;
    }
    pools.emplace(name, Pool{.name = name,
                             .accelerator = accelerator,
                             .size = 0,
                             .least = 0,
                             .most = most_nodes_of_an_automatic_pool,
                             .automatic = true});
  }
}

/// The pools that could grow, and then those that could be made for jobs that none serves.
std::vector<Pool> candidates(const ClusterCache& cache, const Fleet& fleet, const State& state,
                             const Plan& plan) {
  std::vector<Pool> pools;
  for (const auto& [name, pool] : state.pools) {
    if (pool.size < pool.most) pools.push_back(pool);
  }
  std::set<std::pair<std::string, std::string>> wanted;
  for (const auto& wait : plan.waits) {
    const auto job = state.jobs.find(wait.job);
    if (!cache.settings->automatic_pools || job == state.jobs.end() ||
        !std::holds_alternative<Impossible>(wait.cause)) {
      continue;
    }
    const auto& request = job->second.spec.request;
    const auto constraints = fleet.constraints().find(request.placement.constraints);
    if (constraints == fleet.constraints().end()) continue;
    const auto size = constraints->second.value_of(partition_label);
    const auto model =
        request.placement.gpu_model.value_or(constraints->second.value_of(accelerator_label));
    const auto* otherwise = request.resources.mig ? "auto" : "off";
    wanted.emplace(size.empty() ? otherwise : size, cache.catalog->find(model) != nullptr
                                                        ? cache.catalog->canonical_name(model)
                                                        : "");
  }
  std::map<std::string, Pool> automatic;
  for (const auto& [layout, model] : wanted)
    add_automatic(automatic, layout, model, cache, fleet, state);
  for (auto& [name, pool] : automatic) pools.push_back(std::move(pool));
  return pools;
}

/// The cluster once the nodes that are on their way have come.
class Future {
 public:
  Future(const ClusterCache& cache, const Fleet& fleet, const SchedulerInput& input)
      : input_(&input), nodes_(input.cluster.nodes()), conditions_(input.conditions) {
    for (const auto& [name, pool] : input.state.pools) {
      for (const auto& [node, member] : pool.nodes) {
        const auto* report = cache.report_of(node);
        const auto* site = fleet.site_named(node);
        const bool is_coming = !member.leaving && report != nullptr && site != nullptr &&
                               !site->obstacle && report->layout != member.accelerator.layout;
        if (is_coming) open(input.cluster.node_named(node));
      }
      const auto likely = pool.ordered.empty() ? std::nullopt : fleet.likely_node_of(pool);
      for (const auto& [request, at] : pool.ordered) {
        if (likely) add(*likely).name = request + " ordered";
      }
    }
  }

  Node& add(const Node& node) {
    conditions_.cards.resize(conditions_.cards.size() + node.cards.size());
    return nodes_.emplace_back(node);
  }

  /// By node: how many jobs would start there.
  [[nodiscard]] std::map<std::string, int> starts() const {
    const NodeIndex cluster(nodes_);
    const WorkloadProfile none;
    const auto plan =
        schedule({input_->state, cluster, conditions_, none, input_->policy, input_->now});
    std::map<std::string, int> counts;
    for (const auto& start : plan.starts) ++counts[start.grant.node];
    return counts;
  }

 private:
  void open(std::size_t node) {
    if (node == 0) return;
    conditions_.drained_nodes.erase(node);
    for (std::size_t card = 0; card < nodes_[node].cards.size(); ++card)
      conditions_.cards[input_->cluster.number_of({node, card})] = {};
  }

  const SchedulerInput* input_;
  std::vector<Node> nodes_;
  Conditions conditions_;
};

int total_of(const std::map<std::string, int>& starts) {
  int total = 0;
  for (const auto& [node, count] : starts) total += count;
  return total;
}

}  // namespace

Growth growth_for(const ClusterCache& cache, const Fleet& fleet, const SchedulerInput& input,
                  const Plan& plan) {
  Growth growth;
  if (plan.waits.empty()) return growth;
  std::optional<Future> future;
  int anyway = 0;
  for (auto& pool : candidates(cache, fleet, input.state, plan)) {
    const auto more = room_to_grow(pool, cache, fleet, input.state);
    if (more.empty()) continue;
    if (!future) anyway = total_of(future.emplace(cache, fleet, input).starts());
    const auto starts_with = [&](std::size_t count) {
      auto grown = *future;
      for (const auto& node : std::span(more).first(count)) grown.add(node);
      return grown.starts();
    };
    const auto most = starts_with(more.size());
    if (total_of(most) <= anyway) continue;
    // The fewest nodes that do as much good as all.
    std::size_t too_few = 0;
    for (auto enough = more.size(); enough - too_few > 1;) {
      const auto middle = (too_few + enough) / 2;
      (total_of(starts_with(middle)) >= total_of(most) ? enough : too_few) = middle;
    }
    pool.size += static_cast<int>(too_few) + 1;
    if (pool.created_at == Time()) pool.created_at = input.now;
    growth.pool = std::move(pool);
    for (const auto& [node, count] : most) growth.awaited.insert(node);
    break;
  }
  return growth;
}

std::shared_ptr<const NodeIndex> prospects_of(const ClusterCache& cache, const Fleet& fleet,
                                              const State& state) {
  std::map<std::string, Pool> pools(state.pools.begin(), state.pools.end());
  for (const auto* layout : {"off", "auto"}) {
    if (cache.settings->automatic_pools) add_automatic(pools, layout, "", cache, fleet, state);
  }
  std::vector<Node> nodes;
  for (auto& [name, pool] : pools) {
    pool.size = static_cast<int>(pool.nodes.size() + pool.ordered.size());
    std::ranges::move(room_to_grow(pool, cache, fleet, state), std::back_inserter(nodes));
    if (auto likely = pool.size > 0 ? fleet.likely_node_of(pool) : std::nullopt)
      nodes.insert(nodes.end(), static_cast<std::size_t>(std::min(pool.size, most_nodes_at_a_time)),
                   *likely);
  }
  return nodes.empty() ? nullptr
                       : std::make_shared<const NodeIndex>(
                             Node{.capabilities = cluster_capabilities()}, std::move(nodes));
}

std::set<std::string> reserved_nodes(const SchedulerInput& input) {
  std::set<std::pair<std::string, std::string>> reserved;
  for (const auto& [id, gpu] : input.state.gpus) {
    if (gpu.is_unused()) reserved.emplace(gpu.zone, gpu.model);
  }
  std::set<std::string> nodes;
  for (const auto& node : input.cluster.nodes()) {
    const auto is_reserved = [&](const Card& card) {
      return reserved.contains({node.zone, card.model});
    };
    if (!reserved.empty() && std::ranges::any_of(node.cards, is_reserved)) nodes.insert(node.name);
  }
  return nodes;
}

}  // namespace tranche::kube

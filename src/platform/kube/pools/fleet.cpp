#include "platform/kube/pools/fleet.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "control/fleet/pool_commands.h"
#include "platform/kube/capabilities.h"
#include "platform/kube/client/names.h"

namespace tranche::kube {
namespace {

/// Only those of its cards, with their links to each other.
Node with_cards(const Node& whole, const std::vector<std::size_t>& taken) {
  auto node = whole;
  if (taken.size() == whole.cards.size()) return node;
  node.cards.clear();
  for (const auto index : taken) {
    const auto& links = whole.cards[index].links;
    auto& card = node.cards.emplace_back(whole.cards[index]);
    card.links.clear();
    for (const auto other : links.empty() ? std::vector<std::size_t>() : taken)
      card.links.push_back(links[other]);
  }
  return node;
}

/// By node: the CPUs and memory of the pods that are no jobs.
std::unordered_map<std::string, Host> taken_by_others(const ClusterCache& cache,
                                                      const State& state) {
  std::unordered_set<std::string_view> of_jobs;
  for (const auto& [id, job] : state.jobs) {
    if (job.is_pod()) of_jobs.insert(job.pod().uid);
  }
  for (const auto& [attempt, uid] : cache.own_pods) of_jobs.insert(uid);
  std::unordered_map<std::string, Host> taken;
  for (const auto& [uid, pod] : cache.pods) {
    if (!pod.node.empty() && !pod.ending && !of_jobs.contains(uid))
      taken[pod.node] = taken[pod.node] + pod.host;
  }
  return taken;
}

std::optional<std::string> obstacle_in(const Report& report, const Pool& pool, const Node& node) {
  if (report.layout == pool.accelerator.layout) return std::nullopt;
  for (const auto index : control::cards_taken(pool.accelerator, node)) {
    const auto& sample = report.cards[index].sample;
    if (sample.fault || sample.cut_error)
      return fmt::format("card {}: {}", index, sample.fault ? *sample.fault : *sample.cut_error);
  }
  return std::nullopt;
}

/// Who the jobs are in a node's report.
struct Tenants {
  /// By pod's UID.
  std::unordered_map<std::string_view, const Job*> jobs;
  /// By card's UUID and start.
  std::map<std::pair<std::string_view, int>, const Job*> partitions;
  /// The pods with GPUs that are no jobs, as NAMESPACE/NAME.
  std::unordered_set<std::string> outsiders;

  Tenants(const ClusterCache& cache, const State& state) {
    for (const auto& [id, job] : state.jobs) {
      if (job.granted() != nullptr && job.status.attempt && !job.status.attempt->pod_uid.empty())
        jobs[job.status.attempt->pod_uid] = &job;
      const auto* grant = job.held();
      if (grant == nullptr) continue;
      for (const auto& slice : grant->slices) {
        if (slice.partition) partitions[{slice.card, slice.partition->start}] = &job;
      }
    }
    for (const auto& [uid, pod] : cache.pods) {
      if (pod.demand && !pod.node.empty() && !pod.ending && !jobs.contains(uid))
        outsiders.insert(pod.full_name());
    }
  }

  [[nodiscard]] std::string attempt_of(const std::string& uid) const {
    const auto job = jobs.find(uid);
    return job != jobs.end() ? job->second->attempt_id() : "";
  }

  [[nodiscard]] CardSample sample_in(const CardReport& report, const Card& card) const {
    auto sample = report.sample;
    sample.mig = card.mig;
    for (auto& process : sample.processes) process.attempt = attempt_of(process.attempt);
    sample.mean_by_attempt.clear();
    for (const auto& [uid, percent] : report.sample.mean_by_attempt)
      sample.mean_by_attempt[attempt_of(uid)] = percent;
    for (auto& each : sample.partitions) {
      const auto job = partitions.find({card.uuid, each.partition.start});
      if (job != partitions.end()) each.attempt = job->second->attempt_id();
    }
    return sample;
  }

  [[nodiscard]] CardCondition condition_in(const CardReport& report) const {
    CardCondition condition{report.sample.fault, report.outside, std::nullopt,
                            report.outside_slots};
    for (const auto& [place, holder] : report.holders) {
      if (!outsiders.contains(holder)) continue;
      if (place == all_of_a_card) condition.outside = report.card.usable_memory;
      for (const auto& each : report.sample.partitions) {
        if (place == std::to_string(each.partition.start))
          condition.outside_slots |= each.partition.slots;
      }
    }
    return condition;
  }
};

}  // namespace

Fleet::Fleet(const ClusterCache& cache, const State& state) : cache_(&cache) {
  constraints_.emplace("", NodeConstraints(*cache.settings));
  for (const auto& [uid, pod] : cache.pods) {
    if (!pod.is_gated || !pod.demand || constraints_.contains(pod.demand->constraints_name))
      continue;
    constraints_.emplace(pod.demand->constraints_name, NodeConstraints(pod.demand->constraints));
    if (pod.demand->ask.needs_a_claim()) claims_constraints_.insert(pod.demand->constraints_name);
  }
  std::unordered_map<std::string_view, const Pool*> pools;
  for (const auto& [name, pool] : state.pools) {
    for (const auto& [node, member] : pool.nodes) pools[node] = &pool;
  }
  auto taken = taken_by_others(cache, state);
  for (const auto& [name, facts] : cache.nodes) {
    if (facts.is_managed()) sites_.push_back(site_of(facts, pools[name], taken[name]));
  }
}

NodeInfo Fleet::site_of(const NodeFacts& facts, const Pool* pool, Host taken) const {
  const auto zone = label_in(facts.labels, zone_label);
  NodeInfo site{.node = {.name = facts.name,
                         .zone = zone.empty() ? "local" : zone,
                         .generation = "v5",
                         .cpus = left_of(facts.allocatable.cpus, taken.cpus),
                         .memory = left_of(facts.allocatable.memory, taken.memory),
                         .capabilities = cluster_capabilities()},
                .pool = pool != nullptr ? pool->name : "",
                .machine_type = label_in(facts.labels, machine_label)};
  const auto& settings = *cache_->settings;
  for (const auto& label : settings.fabric_labels) {
    if (const auto value = label_in(facts.labels, label); !value.empty())
      site.node.fabric += fmt::format("{}={},", label, value);
  }
  const auto rdma = facts.devices.find(settings.rdma_resource);
  site.node.takes_parts = settings.rdma_resource.empty() ||
                          (rdma != facts.devices.end() && rdma->second >= settings.rdma_count);
  const auto* report = cache_->report_of(facts.name);
  if (report == nullptr || cache_->silent.contains(facts.name))
    site.obstacle = "Tranche's pod on it does not report";
  if (report == nullptr) return site;
  auto& node = site.node;
  node.driver_version = report->driver_version;
  node.cuda_version = report->cuda_version;
  node.simulated = report->simulated;
  node.local_disks = report->local_disks;
  for (const auto& card : report->cards) {
    node.cards.push_back(card.card);
    if (card.in_mig_mode) site.in_mig_mode.insert(card.card.uuid);
  }
  site.takes_claims = cache_->takes_claims(facts.name);
  site.may_change_mig_mode = report->may_change_mig_mode;
  site.devices = report->devices;
  if (!site.obstacle) site.obstacle = report->obstacle ? report->obstacle : facts.closed;
  if (site.obstacle || cache_->only_watches) return site;
  if (pool == nullptr) {
    if (facts.gpus > 0) site.obstacle = "another device plugin serves nvidia.com/gpu there";
    return site;
  }
  site.obstacle = obstacle_in(*report, *pool, node);
  site.is_set_up = report->layout == pool->accelerator.layout &&
                   facts.gpus == report->open_devices &&
                   label_in(facts.labels, pool_label) == pool->name;
  return site;
}

const NodeInfo* Fleet::site_named(const std::string& name) const {
  const auto found = std::ranges::lower_bound(
      sites_, name, {}, [](const NodeInfo& site) -> const std::string& { return site.node.name; });
  return found != sites_.end() && found->node.name == name ? &*found : nullptr;
}

Node Fleet::node_in(const Pool& pool, const NodeInfo& site) const {
  return node_in(pool, site, cache_->nodes.at(site.node.name));
}

Node Fleet::node_in(const Pool& pool, const NodeInfo& site, const NodeFacts& facts) const {
  const auto member = pool.nodes.find(facts.name);
  const auto& accelerator =
      member != pool.nodes.end() ? member->second.accelerator : pool.accelerator;
  const auto taken = control::cards_taken(accelerator, site.node);
  auto node = with_cards(site.node, taken);
  const auto* report = cache_->report_of(facts.name);
  const bool is_cut = report != nullptr && report->layout == accelerator.layout;
  for (std::size_t card = 0; card < taken.size() && accelerator.layout != "off"; ++card) {
    node.cards[card].mig =
        is_cut ? cache_->leases.at(facts.name).geometries[taken[card]]
               : usual_geometry(*cache_->catalog, accelerator.model, accelerator.layout);
  }
  node.is_elastic = pool.least < pool.most;
  if (!site.takes_claims) node.unmet.insert(constraint_of_shares);
  // Tranche's own pods go by no label.
  auto labels = constraints_.size() > 1 ? facts.labels : Labels();
  if (constraints_.size() > 1) {
    for (const auto& key : facts.own_labels) labels.erase(key);
    labels.merge(labels_for(pool, site.node, *cache_->catalog));
  }
  for (const auto& [name, constraints] : constraints_) {
    if (!constraints.are_met_by(facts, labels, accelerator.layout) ||
        (!site.takes_claims && claims_constraints_.contains(name))) {
      node.unmet.insert(name);
    }
  }
  return node;
}

std::optional<Node> Fleet::likely_node_of(const Pool& pool) const {
  for (const auto& [name, member] : pool.nodes) {
    const auto* site = site_named(name);
    if (site != nullptr && !member.leaving && control::is_made_for(pool, *site))
      return node_in(pool, *site);
  }
  const auto* model = cache_->catalog->find(pool.accelerator.model);
  if (model == nullptr) return std::nullopt;
  const auto count = pool.accelerator.count;
  NodeInfo site{.node = {.zone = pool.zone.value_or("local"),
                         .cpus = cpus(16) * count,
                         .memory = gib(128) * count},
                .takes_claims = cache_->settings->has_dra};
  site.node.cards.assign(static_cast<std::size_t>(count),
                         {.model = model->name,
                          .product = model->products.front(),
                          .memory = model->memory,
                          .usable_memory = model->memory - model->reserved});
  const NodeFacts facts{.labels = {{managed_label, "true"},
                                   {"kubernetes.io/os", "linux"},
                                   {"kubernetes.io/arch", "amd64"},
                                   {zone_label, site.node.zone},
                                   {machine_label, pool.machine_type.value_or("")}}};
  return node_in(pool, site, facts);
}

std::vector<Node> Fleet::nodes(const State& state) const {
  std::vector<Node> nodes;
  for (const auto& site : sites_) {
    if (cache_->only_watches) {
      nodes.push_back(site.node);
    } else if (const auto pool = state.pools.find(site.pool); pool != state.pools.end()) {
      nodes.push_back(node_in(pool->second, site));
    }
  }
  return nodes;
}

platform::FleetSnapshot Fleet::snapshot(const std::vector<Node>& nodes, const State& state) const {
  const Tenants tenants(*cache_, state);
  platform::FleetSnapshot snapshot{.sites = sites_};
  for (const auto& node : nodes) {
    const auto& site = *site_named(node.name);
    const auto* report = cache_->report_of(node.name);
    std::optional<std::string> fault;
    if (const auto pool = state.pools.find(site.pool); pool != state.pools.end()) {
      const auto& member = pool->second.nodes.at(node.name);
      if (report == nullptr || report->layout != member.accelerator.layout)
        fault = "its node is being set up";
      if (member.leaving) snapshot.closed[node.name] = "leaving its pool, since " + *member.leaving;
    }
    const auto& closed = cache_->nodes.at(node.name).closed;
    if (closed) snapshot.closed.emplace(node.name, *closed);
    if (site.obstacle && site.obstacle != closed) fault = site.obstacle;
    if (fault) snapshot.closed.emplace(node.name, *fault);
    for (const auto& card : node.cards) {
      // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): its cards are those of its report.
      const auto& seen = report->cards[site.node.index_of(card.uuid).value_or(0)];
      snapshot.sample.push_back(tenants.sample_in(seen, card));
      auto& condition = snapshot.conditions.emplace_back(tenants.condition_in(seen));
      if (fault && !condition.fault) condition.fault = fault;
    }
  }

  return snapshot;
}

Labels labels_for(const Pool& pool, const Node& node, const Catalog& catalog) {
  const auto& [name, count, layout] = pool.accelerator;
  const auto* model = catalog.find(name);
  Labels labels{
      {pool_label, pool.name},
      {accelerator_label, model != nullptr ? model->gke_name.value_or(name) : name},
      {"cloud.google.com/gke-accelerator-count", std::to_string(count)},
      {"nvidia.com/gpu.count", std::to_string(count)},
      {"nvidia.com/gpu.replicas", "1"},
      {"nvidia.com/gpu.sharing-strategy", "none"},
      {"nvidia.com/cuda.driver-version.full", node.driver_version},
      {"nvidia.com/cuda.runtime-version.full", node.cuda_version},
      {"nvidia.com/mig.capable", model != nullptr && !model->mig.empty() ? "true" : "false"},
      {"nvidia.com/mig.strategy", layout == "auto" ? "mixed" : "none"}};
  const auto card = std::ranges::find(node.cards, name, &Card::model);
  if (card == node.cards.end()) return labels;
  auto product = card->product;
  auto memory = card->memory;
  if (const auto geometry = layout != "auto" ? usual_geometry(catalog, name, layout) : nullptr) {
    const auto& profile = geometry->profiles().front();
    product += "-MIG-" + layout;
    memory = profile.memory;
    labels[partition_label] = layout;
    labels["nvidia.com/mig.strategy"] = "single";
    labels["nvidia.com/gpu.count"] = std::to_string(count * profile.most_at_once);
  }
  labels["nvidia.com/gpu.product"] = product;
  labels["nvidia.com/gpu.memory"] = std::to_string(in_mib(memory));
  for (auto& [key, value] : labels) {
    std::ranges::replace(value, ' ', '-');
    std::ranges::replace(value, '+', '.');
    std::erase_if(value,
                  [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; });
  }
  return labels;
}

std::shared_ptr<const MigGeometry> usual_geometry(const Catalog& catalog, const std::string& model,
                                                  const std::string& layout) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, std::shared_ptr<const MigGeometry>> known;
  if (layout == "off") return nullptr;
  const std::scoped_lock locked(mutex);
  if (const auto found = known.find({model, layout}); found != known.end()) return found->second;
  const auto* entry = catalog.find(model);
  if (entry == nullptr || entry->mig.empty()) return nullptr;
  std::vector<MigProfile> profiles;
  profiles.reserve(entry->mig.size());
  for (const auto& each : entry->mig) profiles.push_back(each.profile);
  const MigGeometry all(std::move(profiles));
  const auto* only = all.named(layout);
  if (only == nullptr && layout != "auto") return nullptr;
  return known[{model, layout}] =
             std::make_shared<MigGeometry>(only != nullptr ? all.only(*only) : all);
}

}  // namespace tranche::kube

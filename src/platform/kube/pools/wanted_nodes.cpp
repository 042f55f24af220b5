// The node part needs no credentials of Tranche's and no route to the server: they speak through a
// Lease for each node, which has its report and its orders.

#include <algorithm>

#include "control/jobs/isolation.h"
#include "core/text.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pools/fleet.h"
#include "platform/kube/wanted.h"
#include "store/documents.h"

namespace tranche::kube {
namespace {

/// The key changes with what is there and with what is wanted, so that neither waits on the last.
Write patching(const std::string& what, const std::string& path, const std::string& before,
               const Json& patch) {
  auto body = to_text(patch);
  auto key = fmt::format("{} ({:x})", what, std::hash<std::string>()(before + body));
  return {std::move(key),
          [path, body = std::move(body)] { return std::vector<Call>{{"PATCH", path, body}}; }};
}

/// Of those that are under way.
CardSet in_planned_drains(std::size_t node, const SchedulerInput& input) {
  CardSet cards = 0;
  for (const auto& closure : input.conditions.closures) {
    if (closure.window.project.empty() && closure.start <= input.now &&
        closure.cards.contains(node))
      cards |= closure.cards.at(node);
  }
  return cards;
}

/// Pauses, and shares of time.
void add_freezes(std::map<std::string, Orders>& by_node, const ClusterCache& cache,
                 const SchedulerInput& input) {
  const auto order_for = [&](const Job& job, const Attempt& attempt) -> FreezeOrder& {
    auto& orders = by_node[attempt.grant.node];
    orders.pause_timeout = cache.pause_timeout;
    const auto* pod = cache.pod_of(job);
    return orders.freezes[job.attempt_id()] = {attempt.pod_uid,
                                               pod != nullptr ? pod->container : ""};
  };
  const auto& whole = input.cluster.whole();
  for (auto& [card, shares] :
       control::shares_to_pace(input.state, whole, {.share_time = cache.share_time})) {
    for (const auto& share : shares) {
      const auto& job = input.state.jobs.at(job_of_attempt(share.attempt).value_or(JobId{}));
      if (job.status.attempt) order_for(job, *job.status.attempt);
    }
    const auto& node = input.cluster.nodes()[input.cluster.place_of(card).node];
    by_node[node.name].paced[whole.cards[card].uuid] = std::move(shares);
  }
  for (const auto* job : input.state.active_jobs()) {
    if (!job->status.attempt || job->pause() == nullptr) continue;
    auto& order = order_for(*job, *job->status.attempt);
    const auto* pod = cache.pod_of(*job);
    order.pausing = job->status.attempt;
    order.is_ending = job->status.stop || pod == nullptr || pod->is_deleted;
    if (job->spec.container) order.ports = job->spec.container->ports;
  }
}

/// By node, for those that are in pools or have disks to erase.
std::map<std::string, Orders> orders_of(const ClusterCache& cache,
                                        const platform::Desired& desired) {
  const auto& state = desired.input.state;
  std::map<std::string, Orders> by_node;
  for (const auto& [pool_name, pool] : state.pools) {
    for (const auto& [name, member] : pool.nodes) {
      const auto number = desired.input.cluster.node_named(name);
      auto& orders = by_node[name] = {member.accelerator.layout};
      const auto in_a_drain = in_planned_drains(number, desired.input);
      const bool is_closed = member.leaving || state.maintenance_of(subject_of_node(name)).drained;
      for (const auto& card : desired.input.cluster.nodes()[number].cards) {
        const auto index = orders.cards.size();
        orders.cards.push_back(card.uuid);
        if (is_closed || (in_a_drain & only_card(index)) != 0 ||
            state.maintenance_of(card.uuid).drained)
          orders.closed.push_back(card.uuid);
      }
    }
  }
  for (const auto& [id, job] : state.jobs) {
    if (job.granted() == nullptr || !cache.goes_by_claim(job)) continue;
    const auto orders = by_node.find(job.granted()->node);
    if (orders == by_node.end()) continue;
    const auto pod = cache.name_of_pod(job);
    orders->second.claims[job.attempt_id()] = {
        pod.space, pod.name, pod.claim, job.granted()->slices, "", job.is_paused()};
  }
  add_freezes(by_node, cache, desired.input);
  for (const auto& [id, instance] : state.instances) {
    const auto& container = instance.container;
    if (instance.disk_task && instance.disk_task->kind == DiskTask::Kind::erase &&
        !container.local_disks_node.empty())
      by_node[container.local_disks_node].erasures[id] = container.local_disks;
  }
  return by_node;
}

void want_of_leader(std::vector<Write>& writes, const ClusterCache& cache) {
  const auto& settings = *cache.settings;
  if (settings.own_pod.empty()) return;
  for (const auto& [uid, pod] : cache.pods) {
    const bool leads = pod.name == settings.own_pod;
    if (pod.space != settings.own_space || pod.is_leader == leads) continue;
    writes.push_back(
        patching("label pod " + pod.name, pod_path(pod.space, pod.name), "",
                 {{"metadata", {{"labels", {{leader_label, leads ? Json("true") : Json()}}}}}}));
  }
}

}  // namespace

Json relabelling_of(const NodeFacts& node, const Labels& labels) {
  auto changes = Json::object();
  std::vector<std::string> own;
  for (const auto& key : node.own_labels) {
    if (!labels.contains(key)) changes[key] = nullptr;
  }
  for (const auto& [key, value] : labels) {
    const auto has = node.labels.find(key);
    if (has != node.labels.end() && std::ranges::count(node.own_labels, key) == 0) continue;
    own.push_back(key);
    if (has == node.labels.end() || has->second != value) changes[key] = value;
  }
  if (changes.empty()) return nullptr;
  return {
      {"metadata",
       {{"labels", changes},
        {"annotations", {{own_labels_annotation, own.empty() ? Json() : Json(join(own, ","))}}}}}};
}

void want_of_nodes(std::vector<Write>& writes, const ClusterCache& cache,
                   const platform::Desired& desired) {
  want_of_leader(writes, cache);
  if (cache.only_watches) return;
  const auto orders = orders_of(cache, desired);
  const auto none = store::to_document(Orders{});
  for (const auto& [name, lease] : cache.leases) {
    const auto its = orders.find(name);
    const auto document = its != orders.end() ? store::to_document(its->second) : none;
    if (document == lease.orders) continue;
    writes.push_back(patching("give orders to " + name, lease_path(cache.settings->own_space, name),
                              lease.version,
                              {{"metadata",
                                {{"resourceVersion", lease.version},
                                 {"annotations", {{orders_annotation, document}}}}}}));
  }
  std::map<std::string_view, Labels> labels;
  for (const auto& site : desired.sites) {
    const auto pool = desired.input.state.pools.find(site.pool);
    if (pool == desired.input.state.pools.end()) continue;
    const auto member = pool->second.nodes.find(site.node.name);
    const auto* report = cache.report_of(site.node.name);
    // A label promises devices of that sort, so it comes only once they are there.
    if (member != pool->second.nodes.end() && !member->second.leaving &&
        ((report != nullptr && report->layout == member->second.accelerator.layout) ||
         cache.nodes.at(site.node.name).labels.contains(pool_label))) {
      labels[site.node.name] = labels_for(pool->second, site.node, *cache.catalog);
    }
  }
  for (const auto& [name, node] : cache.nodes) {
    if (const auto patch = relabelling_of(node, labels[name]); !patch.is_null())
      writes.push_back(
          patching("label node " + name, "/api/v1/nodes/" + name, node.version, patch));
  }
}

}  // namespace tranche::kube

#include "platform/kube/kube_inventory.h"

#include <algorithm>

#include "control/projects/disk_quotas.h"
#include "platform/kube/capabilities.h"
#include "platform/kube/pools/growth.h"

namespace tranche::kube {
namespace {

DiskUse disk_use_in(const ClusterCache& cache, const State& state) {
  DiskUse use;
  for (const auto& [id, instance] : state.instances)
    use.by_project[instance.project] += control::claimed_by(instance);
  for (const auto& [name, lease] : cache.leases) {
    if (!lease.report) continue;
    for (const auto& [project, bytes] : lease.report->kept_bytes) use.by_project[project] += bytes;
  }
  return use;
}

}  // namespace

KubeInventory::KubeInventory(Look& look, std::string name)
    : look_(&look),
      fleet_{.name = std::move(name),
             .zone = "local",
             .generation = "v5",
             .capabilities = cluster_capabilities()} {}

bool KubeInventory::poll() {
  // A round that judged jobs by an empty cache would take their pods for deleted.
  return look_->is_fresh = look_->link->catch_up(look_->cache, look_->fleet == nullptr);
}

platform::FleetSnapshot KubeInventory::take_snapshot(const State& state, Time /*now*/) {
  auto snapshot = look_->fleet->snapshot(look_->nodes, state);
  auto whole = fleet_;
  whole.simulated =
      std::ranges::any_of(snapshot.sites, [](const NodeInfo& it) { return it.node.simulated; });
  if (!snapshot.sites.empty()) whole.zone = snapshot.sites.front().node.zone;
  snapshot.nodes.emplace(whole, std::exchange(look_->nodes, {}));
  snapshot.prospects = prospects_of(look_->cache, *look_->fleet, state);
  snapshot.disks = disk_use_in(look_->cache, state);
  return snapshot;
}

std::vector<Check> KubeInventory::examine(bool /*thorough*/) {
  const auto snapshot = service_->snapshot();
  std::vector<Check> checks{
      look_->link->is_in_touch()
          ? Check{"kubernetes", Check::Status::ok, "its API server answers"}
          : Check{"kubernetes", Check::Status::failed,
                  "its API server does not answer.\nSee the log of Tranche's server."}};
  for (const auto& site : snapshot->sites()) {
    if (!site.obstacle) continue;
    checks.push_back({site.node.name,
                      site.pool.empty() ? Check::Status::warning : Check::Status::failed,
                      fmt::format("it takes no work: {}.\nSee: kubectl describe node {}",
                                  *site.obstacle, site.node.name)});
  }
  for (std::size_t number = 0; number < snapshot->sample().size(); ++number) {
    const auto& fault = snapshot->sample()[number].fault;
    if (!fault) continue;
    const auto [node, card] = snapshot->cluster().place_of(number);
    checks.push_back({fmt::format("{}/{}", snapshot->nodes()[node].name, card),
                      Check::Status::failed,
                      fmt::format("it takes no work: {}.\nLook at dmesg on that node.", *fault)});
  }
  if (snapshot->sites().empty()) {
    checks.push_back({"nodes", Check::Status::warning,
                      "none is labelled for Tranche.\nLabel one: kubectl label node NAME "
                      "tranche.dev/managed=true"});
  } else if (checks.size() == 1) {
    checks.push_back({"nodes", Check::Status::ok, "all report, and their cards are healthy"});
  }
  const auto& trouble = snapshot->store_trouble();
  checks.push_back({"store", trouble ? Check::Status::failed : Check::Status::ok,
                    trouble ? trouble->message : "the last commit succeeded"});
  return checks;
}

}  // namespace tranche::kube

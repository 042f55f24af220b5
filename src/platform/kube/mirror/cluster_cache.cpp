#include "platform/kube/mirror/cluster_cache.h"

#include <algorithm>

namespace tranche::kube {
namespace {

template <typename Map>
const Map::mapped_type* find_in(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

void ClusterCache::index_pods() {
  own_pods.clear();
  for (const auto& [uid, pod] : pods) {
    if (!pod.attempt.empty() && pod.space == settings->jobs_space) own_pods[pod.attempt] = uid;
  }
  std::erase_if(dismissed, [&](const std::string& uid) { return !pods.contains(uid); });
}

const PodFacts* ClusterCache::pod_of(const Job& job) const {
  if (job.is_pod()) return find_in(pods, job.pod().uid);
  const auto* uid = job.status.attempt ? find_in(own_pods, job.attempt_id()) : nullptr;
  return uid != nullptr ? find_in(pods, *uid) : nullptr;
}

const Report* ClusterCache::report_of(const std::string& node) const {
  const auto* lease = find_in(leases, node);
  return lease != nullptr ? lease->report.get() : nullptr;
}

const NodeFacts* ClusterCache::node_named(const std::string& name) const {
  return find_in(nodes, name);
}

Pod ClusterCache::name_of_pod(const Job& job, std::optional<int> attempt) const {
  if (job.is_pod()) return job.pod();
  const auto name = fmt::format("{}-{}", to_text(job.id), attempt.value_or(job.attempt_number()));
  return {.space = settings->jobs_space, .name = name, .claim = name};
}

std::string ClusterCache::project_of(const PodFacts& pod) const {
  const auto* space = pod.space != settings->jobs_space ? find_in(spaces, pod.space) : nullptr;
  return space != nullptr ? space->project : "";
}

bool ClusterCache::takes_claims(const std::string& node) const {
  const auto* facts = node_named(node);
  const auto* report = report_of(node);
  return settings->has_dra && facts != nullptr && report != nullptr &&
         facts->reads_cdi(report->reads_cdi);
}

bool ClusterCache::goes_by_claim(const Job& job) const {
  if (job.is_pod()) return !job.pod().claim.empty();
  const auto* grant = job.granted();
  if (grant == nullptr || grant->slices.empty()) return false;
  if (const auto* pod = pod_of(job)) return !pod->claim.empty();
  // A claim gives exactly the cards that were chosen, so it is used wherever it can be.
  const auto* report = report_of(grant->node);
  if (grant->partition() != nullptr) return report != nullptr && report->layout == "auto";
  return takes_claims(grant->node);
}

bool ClusterCache::is_claim_ready(const Job& job) const {
  const auto* report = job.status.attempt ? report_of(job.status.attempt->grant.node) : nullptr;
  return report != nullptr && std::ranges::count(report->ready, job.attempt_id()) > 0;
}

}  // namespace tranche::kube

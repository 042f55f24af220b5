#pragma once

#include <map>
#include <set>
#include <string>

#include "catalog/catalog.h"
#include "config/kube_settings.h"
#include "model/state.h"
#include "platform/kube/mirror/facts.h"

namespace tranche::kube {

/// The cluster as the API server has last described it.
struct ClusterCache {
  const Settings* settings = nullptr;
  const Catalog* catalog = nullptr;
  bool only_watches = false;
  // As under [gpus].
  bool share_time = true;
  Duration pause_timeout{};

  // By name.
  std::map<std::string, SpaceFacts> spaces;
  std::map<std::string, NodeFacts> nodes;
  std::map<std::string, LeaseFacts> leases;
  /// By UID.
  std::map<std::string, PodFacts> pods;

  /// By attempt: the UIDs of the pods that Tranche made.
  std::map<std::string, std::string> own_pods;
  /// The nodes whose reports are overdue.
  std::set<std::string> silent;
  /// The UIDs of pods whose jobs have finished, and that are to be deleted if they still wait.
  std::set<std::string> dismissed;

  /// Call it when `pods` has changed.
  void index_pods();

  // Each is null if there is none.
  [[nodiscard]] const PodFacts* pod_of(const Job& job) const;
  [[nodiscard]] const Report* report_of(const std::string& node) const;
  [[nodiscard]] const NodeFacts* node_named(const std::string& name) const;

  /// Where that pod is, or is to be. `attempt` is absent for the job's latest.
  [[nodiscard]] Pod name_of_pod(const Job& job, std::optional<int> attempt = {}) const;
  /// Empty for a namespace that is left alone.
  [[nodiscard]] std::string project_of(const PodFacts& pod) const;
  [[nodiscard]] bool takes_claims(const std::string& node) const;
  /// Whether a job that has been admitted gets its slices by a claim, and not from the plugin.
  [[nodiscard]] bool goes_by_claim(const Job& job) const;
  /// Whether its node could serve that claim now.
  [[nodiscard]] bool is_claim_ready(const Job& job) const;
};

}  // namespace tranche::kube

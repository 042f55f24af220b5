#include "model/quota.h"

#include <algorithm>

namespace tranche {

MilliGpus promised_quota(const State& state) {
  MilliGpus promised;
  for (const auto& [name, project] : state.projects)
    promised += project.quota.value_or(MilliGpus{});
  return promised;
}

Entitlement entitlement_of(const Project& project, const State& state, const Node& node) {
  const auto quota =
      project.quota ? *project.quota : left_of(node.all_gpus(), promised_quota(state));
  const auto limit = project.limit.value_or(quota);
  return {std::min(quota, limit), limit};
}

void Holding::add(const Slice& slice) {
  auto& on_card = by_card_[slice.card];
  const auto counts = std::min(slice.counts, gpus(1) - on_card);
  on_card += counts;
  by_model_[slice.model] += counts;
  total_ += counts;
}

MilliGpus Holding::of_model(const std::string& model) const {
  const auto found = by_model_.find(model);
  return found == by_model_.end() ? MilliGpus{} : found->second;
}

std::map<std::string, Holding> holdings(const State& state) {
  std::map<std::string, Holding> by_project;
  for (const auto& [id, job] : state.jobs) {
    const auto* grant = job.held();
    if (grant == nullptr) continue;
    for (const auto& slice : grant->slices) by_project[job.project].add(slice);
  }
  return by_project;
}

}  // namespace tranche

#include "model/projects/quota.h"

#include <algorithm>

namespace tranche {
namespace {

MilliGpus scaled(MilliGpus quota, MilliGpus available, MilliGpus promised) {
  return promised <= available ? quota : quota * available.count / promised.count;
}

}  // namespace

Entitlements::Entitlements(const State& state, MilliGpus capacity, MilliGpus in_service)
    : state_(&state), capacity_(capacity), in_service_(in_service) {
  for (const auto& [name, project] : state.projects) {
    (project.department ? promised_in_[*project.department] : promised_) +=
        project.quota.value_or(MilliGpus{});
  }
  for (const auto& [name, department] : state.departments) promised_ += quota_of(department);
}

MilliGpus Entitlements::promised_in(const Department& department) const {
  const auto found = promised_in_.find(department.name);
  return found == promised_in_.end() ? MilliGpus{} : found->second;
}

MilliGpus Entitlements::quota_of(const Department& department) const {
  return std::min(department.quota.value_or(promised_in(department)),
                  department.limit.value_or(no_limit));
}

Entitlement Entitlements::of(const Department& department) const {
  const auto quota = quota_of(department);
  return {quota, department.limit.value_or(department.quota.value_or(no_limit)),
          scaled(quota, in_service_, promised_)};
}

Entitlement Entitlements::of(const Project& project) const {
  const auto wanted = project.quota.value_or(left_of(capacity_, promised_));
  const auto limit = project.limit.value_or(wanted);
  const auto quota = std::min(wanted, limit);
  if (!project.quota && !project.department)
    return {quota, limit, std::min(quota, left_of(in_service_, promised_))};
  if (!project.department) return {quota, limit, scaled(quota, in_service_, promised_)};
  const auto& department = state_->departments.at(*project.department);
  return {quota, limit, scaled(quota, of(department).guarantee, promised_in(department))};
}

void Holding::add(const Slice& slice) {
  auto& on_card = by_card_[slice.card];
  const auto counts = std::min(slice.counts, gpus(1) - on_card);
  on_card += counts;
  of_cards_ += counts;
}

std::map<std::string, Holding> holdings(const State& state) {
  std::map<std::string, Holding> by_project;
  for (const auto& [id, job] : state.jobs) {
    const auto* grant =
        job.is_instance_run() && !job.status.outcome ? &job.reserved_grant() : job.held();
    if (grant == nullptr) continue;
    if (!grant->slices.empty()) by_project[job.spec.project].add(grant->beyond_slices);
    for (auto slice : grant->slices) {
      // Until an instance is on its card, its GPU is a reservation, and shares no card.
      if (job.held() == nullptr) slice.card += to_text(id);
      by_project[job.spec.project].add(slice);
    }
  }
  for (const auto& [id, gpu] : state.gpus) {
    if (gpu.is_unused()) by_project[gpu.project].add({.card = id, .counts = gpu.counts});
  }
  return by_project;
}

}  // namespace tranche

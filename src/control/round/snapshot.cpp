#include "control/round/snapshot.h"

#include <algorithm>

#include "control/jobs/pausing.h"

namespace tranche::control {

Snapshot::Snapshot(Node fleet, Settings settings, store::Store& store, platform::Executor& executor)
    : settings_(std::move(settings)),
      executor_(&executor),
      journal_(store),
      cards_(std::move(fleet)),
      attempts_(executor),
      conditions_{.cards = cards_.latest().conditions,
                  .outside_tolerance = settings_.outside_tolerance,
                  .guard_unproved = !node().can(Capability::node_agent)} {}

std::optional<std::vector<CardTenants>> Snapshot::tenants() const {
  if (!is_loaded()) return std::nullopt;
  std::vector<CardTenants> cards(node().cards.size());
  const auto add = [&](const Job& job, const Slice& slice) {
    const auto card = node().index_of(slice.card);
    if (!card) return;
    const bool is_listed = std::ranges::any_of(cards[*card], [&](const auto& entry) {
      return entry.second && slice.partition && entry.second->start == slice.partition->start;
    });
    cards[*card][job.attempt_id()] = is_listed ? std::nullopt : slice.partition;
  };
  // A paused job's partition is listed as whoever's is using it meanwhile.
  std::vector<const Job*> granted;
  for (const auto* job : state().active_jobs()) {
    if (job->granted() != nullptr) granted.push_back(job);
  }
  std::ranges::stable_sort(granted, {}, &Job::is_paused);
  for (const auto* job : granted) {
    for (const auto& slice : job->granted()->slices) add(*job, slice);
  }
  return cards;
}

bool Snapshot::needs_fresh_samples() const {
  return std::ranges::any_of(state().jobs, [&](const auto& entry) {
    const Job& job = entry.second;
    if (job.is_paused()) return job.pause()->wants_back || job.status.stop.has_value();
    // So that what a short job used is known.
    const bool is_young = job.status.attempt &&
                          sampled_at() - job.status.attempt->held_since() < std::chrono::minutes(1);
    return !job.status.attempt || job.resources().gpu_memory || is_young ||
           job.status.attempt->grant.awaits_cutting() || idle_until(job.id).has_value();
  });
}

Bytes Snapshot::memory_of(const Job& job) const {
  if (const auto* meter = executor_->meter()) return meter->memory_of(job);
  if (const auto* report = executor_->reported_pause(job)) return report->memory;
  return job.status.attempt ? job.status.attempt->usage.memory.value_or(Bytes{}) : Bytes{};
}

Result<Footprint> Snapshot::footprint_with(const Job& job, Bytes on_host) const {
  const auto* grant = job.granted();
  const auto& its_node = nodes()[grant != nullptr ? cluster().node_named(grant->node) : 0];
  auto footprint = footprint_of(job, on_host, its_node, sample(), settings_);
  if (footprint) TRY(executor_->check_can_pause(job));
  return footprint;
}

billing::Books Snapshot::books(Time now) const {
  billing::Books books{
      state(), settings_.calendar, {now, executor_->boot_id(), executor_->uptime(now)}};
  books.exits = attempts_.exits();
  return books;
}

std::string Snapshot::warning_about(const std::string& project, const std::string& user) const {
  const auto& members = metering_.members_funds();
  if (const auto own = members.find({project, user}); own != members.end()) {
    if (auto warning = billing::warning_about(project, own->second, settings_.warn_at);
        !warning.empty())
      return warning;
  }
  const auto funds = metering_.funds().find(project);
  return funds == metering_.funds().end()
             ? ""
             : billing::warning_about(project, funds->second, settings_.warn_at);
}

}  // namespace tranche::control

#include "scheduler/gangs.h"

#include <algorithm>
#include <set>

namespace tranche {
namespace {

struct WaitingGang {
  /// From the oldest.
  std::vector<const Job*> queued;
  int admitted = 0;
  int size = 0;
  std::string name;
};

/// Those that have a job that waits, from the oldest.
std::vector<WaitingGang> waiting_gangs(const State& state) {
  std::map<std::string, WaitingGang> by_key;
  for (const auto& [id, job] : state.jobs) {
    if (!job.spec.gang || job.status.outcome || job.status.stop) continue;
    auto& gang = by_key[gang_of(job)];
    gang.name = job.spec.gang->name;
    gang.size = std::max(gang.size, job.spec.gang->size);
    job.status.attempt ? void(++gang.admitted) : gang.queued.push_back(&job);
  }
  std::vector<WaitingGang> gangs;
  for (auto& [key, gang] : by_key) {
    if (!gang.queued.empty()) gangs.push_back(std::move(gang));
  }
  std::ranges::sort(gangs, {}, [](const WaitingGang& gang) { return gang.queued.front()->id; });
  return gangs;
}

SchedulerInput with(const SchedulerInput& input, const State& state, const Conditions& conditions) {
  return {state, input.cluster, conditions, input.workload_profile, input.policy, input.now};
}

bool fits_an_empty_cluster(const WaitingGang& gang, const SchedulerInput& input) {
  State alone{.projects = input.state.projects, .departments = input.state.departments};
  for (const auto* job : gang.queued) alone.jobs.emplace(job->id, *job);
  const auto plan = schedule(with(input, alone, input.conditions), {}, Detail::decisions_only);
  return plan.starts.size() == gang.queued.size();
}

/// How many of a gang's jobs a plan has found room for.
struct Progress {
  std::size_t starting = 0;
  /// Those whose room is being cleared.
  std::size_t following = 0;

  Progress(const WaitingGang& gang, const Plan& plan) {
    for (const auto* job : gang.queued) {
      const auto* wait = plan.wait_of(job->id);
      if (wait == nullptr) ++starting;
      if (wait != nullptr && std::holds_alternative<Clearing>(wait->cause)) ++following;
    }
  }

  [[nodiscard]] std::size_t placed() const { return starting + following; }
};

Withheld short_of_room(const WaitingGang& gang, std::size_t placed) {
  return {fmt::format("group \"{}\" needs room and quota for {} pods at once, and has them for {}.",
                      gang.name, gang.queued.size(), placed),
          "they can all start"};
}

/// The room that its jobs were given stays unused in this plan.
void hold_back(const WaitingGang& gang, const Progress& progress, Plan& plan) {
  std::set<JobId> ids;
  for (const auto* job : gang.queued) ids.insert(job->id);
  const auto cause = progress.placed() == ids.size() ? WaitCause(Clearing{})
                                                     : short_of_room(gang, progress.placed());
  if (progress.placed() < ids.size()) {
    std::erase_if(plan.evictions, [&](const Eviction& each) { return ids.contains(each.for_job); });
    std::erase_if(plan.clearings, [&](const auto& each) { return ids.contains(each.first); });
    for (auto& wait : plan.waits) {
      if (ids.contains(wait.job) && std::holds_alternative<Clearing>(wait.cause))
        wait.cause = cause;
    }
  }
  for (const auto& start : plan.starts) {
    if (ids.contains(start.job))
      plan.waits.push_back({start.job, cause, static_cast<int>(plan.waits.size()) + 1});
  }
  std::erase_if(plan.starts, [&](const Start& each) { return ids.contains(each.job); });
  std::ranges::sort(plan.waits, {}, &Wait::job);
}

}  // namespace

std::string gang_of(const Job& job) {
  return job.spec.gang ? job.spec.gang->key() : "";
}

Plan schedule_with_gangs(const SchedulerInput& input) {
  auto gangs = waiting_gangs(input.state);
  if (gangs.empty()) return schedule(input);
  auto conditions = input.conditions;
  const auto withhold = [&](const WaitingGang& gang, const Withheld& why) {
    for (const auto* job : gang.queued) conditions.withheld[job->id] = why;
    return true;
  };
  std::erase_if(gangs, [&](const WaitingGang& gang) {
    const auto present = gang.admitted + std::ssize(gang.queued);
    return present < gang.size && withhold(gang, {fmt::format("group \"{}\" has {} of its {} pods.",
                                                              gang.name, present, gang.size),
                                                  "the rest have been created"});
  });
  while (true) {
    auto plan = schedule(with(input, input.state, conditions));
    const WaitingGang* keeper = nullptr;
    std::vector<WaitingGang> left;
    for (const auto& gang : gangs) {
      const auto placed = Progress(gang, plan).placed();
      if (placed > 0 && placed < gang.queued.size()) {
        if (keeper != nullptr || !fits_an_empty_cluster(gang, input)) {
          withhold(gang, short_of_room(gang, placed));
          continue;
        }
        keeper = &gang;
      }
      left.push_back(gang);
    }
    if (std::exchange(gangs, left).size() != left.size()) continue;
    for (const auto& gang : gangs) {
      const Progress progress(gang, plan);
      if (progress.placed() > 0 && progress.starting < gang.queued.size())
        hold_back(gang, progress, plan);
    }
    return plan;
  }
}

}  // namespace tranche

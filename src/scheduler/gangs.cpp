#include "scheduler/gangs.h"

#include <algorithm>
#include <set>

namespace tranche {
namespace {

struct Group {
  /// From the oldest.
  std::vector<const Job*> queued;
  int admitted = 0;
  int size = 0;
  std::string name;
};

/// Those that have a pod that waits, from the oldest.
std::vector<Group> waiting_groups(const State& state) {
  std::map<std::string, Group> by_key;
  for (const auto& [id, job] : state.jobs) {
    if (!job.pod || job.pod->group.empty() || job.outcome || job.stop) continue;
    auto& group = by_key[group_of(job)];
    group.name = job.pod->group;
    group.size = std::max(group.size, job.pod->group_size);
    job.attempt ? void(++group.admitted) : group.queued.push_back(&job);
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_key) {
    if (!group.queued.empty()) groups.push_back(std::move(group));
  }
  std::ranges::sort(groups, {}, [](const Group& group) { return group.queued.front()->id; });
  return groups;
}

SchedulerInput with(const SchedulerInput& input, const State& state, const Conditions& conditions) {
  return {state, input.cluster, conditions, input.workload_profile, input.policy, input.now};
}

bool fits_an_empty_cluster(const Group& group, const SchedulerInput& input) {
  State alone{.projects = input.state.projects, .departments = input.state.departments};
  for (const auto* job : group.queued) alone.jobs.emplace(job->id, *job);
  const auto plan = schedule(with(input, alone, input.conditions), {}, Detail::decisions_only);
  return plan.starts.size() == group.queued.size();
}

/// How many of a group's pods a plan has found room for.
struct Progress {
  std::size_t starting = 0;
  /// Those whose room is being cleared.
  std::size_t following = 0;

  Progress(const Group& group, const Plan& plan) {
    for (const auto* job : group.queued) {
      const auto* wait = plan.wait_of(job->id);
      if (wait == nullptr) ++starting;
      if (wait != nullptr && std::holds_alternative<Clearing>(wait->cause)) ++following;
    }
  }

  [[nodiscard]] std::size_t placed() const { return starting + following; }
};

Withheld short_of_room(const Group& group, std::size_t placed) {
  return {fmt::format("group \"{}\" needs room and quota for {} pods at once, and has them for {}.",
                      group.name, group.queued.size(), placed),
          "they can all start"};
}

/// The room that its pods were given stays unused in this plan.
void hold_back(const Group& group, const Progress& progress, Plan& plan) {
  std::set<JobId> ids;
  for (const auto* job : group.queued) ids.insert(job->id);
  const auto cause = progress.placed() == ids.size() ? WaitCause(Clearing{})
                                                     : short_of_room(group, progress.placed());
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

std::string group_of(const Job& job) {
  return job.pod && !job.pod->group.empty() ? job.pod->space + '/' + job.pod->group : "";
}

Plan schedule_with_groups(const SchedulerInput& input) {
  auto groups = waiting_groups(input.state);
  if (groups.empty()) return schedule(input);
  auto conditions = input.conditions;
  const auto withhold = [&](const Group& group, const Withheld& why) {
    for (const auto* job : group.queued) conditions.withheld[job->id] = why;
    return true;
  };
  std::erase_if(groups, [&](const Group& group) {
    const auto present = group.admitted + std::ssize(group.queued);
    return present < group.size &&
           withhold(group, {fmt::format("group \"{}\" has {} of its {} pods.", group.name, present,
                                        group.size),
                            "the rest have been created"});
  });
  while (true) {
    auto plan = schedule(with(input, input.state, conditions));
    const Group* keeper = nullptr;
    std::vector<Group> left;
    for (const auto& group : groups) {
      const auto placed = Progress(group, plan).placed();
      if (placed > 0 && placed < group.queued.size()) {
        if (keeper != nullptr || !fits_an_empty_cluster(group, input)) {
          withhold(group, short_of_room(group, placed));
          continue;
        }
        keeper = &group;
      }
      left.push_back(group);
    }
    if (std::exchange(groups, left).size() != left.size()) continue;
    for (const auto& group : groups) {
      const Progress progress(group, plan);
      if (progress.placed() > 0 && progress.starting < group.queued.size())
        hold_back(group, progress, plan);
    }
    return plan;
  }
}

}  // namespace tranche

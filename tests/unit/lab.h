#pragma once

// A small cluster to try decisions on.

#include <functional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "control/jobs/pausing.h"
#include "model/projects/quota.h"
#include "scheduler/scheduler.h"

namespace tranche::test {

/// Cards of 40 GiB, called GPU-0 and so on, with 8 CPUs and 64 GiB for each.
inline Node node_of(std::size_t count) {
  const auto times = static_cast<std::int64_t>(count);
  Node node{.cpus = cpus(8) * times, .memory = gib(64) * times};
  for (std::size_t index = 0; index < count; ++index) {
    node.cards.push_back({.uuid = "GPU-" + std::to_string(index),
                          .model = "a100",
                          .memory = gib(40),
                          .usable_memory = gib(40),
                          .links = std::vector(count, Link::system)});
    node.cards.back().links[index] = Link::self;
  }
  return node;
}

/// The catalog's profiles of that model, less the one called `without`.
inline std::shared_ptr<const MigGeometry> geometry_of(const std::string& model = "a100",
                                                      const std::string& without = "") {
  static const auto catalog = Catalog::built_in().value();
  std::vector<MigProfile> profiles;
  for (const auto& each : catalog.find(model)->mig) {
    if (each.profile.name != without) profiles.push_back(each.profile);
  }
  return std::make_shared<MigGeometry>(profiles);
}

inline Request share(std::int64_t gibibytes) {
  return {.resources = {.gpu_memory = gib(gibibytes)}};
}

inline Caller user(std::uint32_t uid) {
  return {std::to_string(uid), UnixIdentity{uid, uid}};
}
inline Caller administrator() {
  return {"root", UnixIdentity{}, true};
}

/// The code that a result failed with, or "ok".
template <typename T>
std::string_view verdict(const Result<T>& result) {
  return result ? "ok" : name_of(result.error().code);
}

struct Lab {
  /// `node` and each of `more_nodes` have that many cards.
  explicit Lab(std::size_t cards, std::size_t nodes = 1)
      : node(node_of(cards)), conditions{std::vector<CardCondition>(cards * nodes), mib(64)} {
    while (more_nodes.size() + 1 < nodes) {
      more_nodes.emplace_back(node).name = std::to_string(more_nodes.size() + 1);
    }
    state.apply(Project{"default"});
  }

  /// With no limit, unless one is given.
  Project& add_project(const std::string& name, std::int64_t quota, MilliGpus limit = no_limit) {
    return state.projects[name] = {.name = name, .quota = gpus(quota), .limit = limit};
  }

  /// Queues a job, and starts nothing.
  Job& queue(const Request& request, const std::string& project = "default",
             std::uint32_t uid = 0) {
    const JobId id{static_cast<std::int64_t>(state.last_job) + 1};
    state.apply(Job{.id = id,
                    .spec = {.project = project,
                             .user = std::to_string(uid),
                             .identity = {uid, uid},
                             .request = request,
                             .submitted_at = now}});
    if (workload.observe(request))
      workload_profile = workload.profile_for(scheduler_input().cluster);
    return state.jobs.at(id);
  }

  /// Queues a job, and carries out one plan.
  JobId add(const Request& request, const std::string& project = "default", std::uint32_t uid = 0) {
    const auto id = queue(request, project, uid).id;
    settle();
    return id;
  }

  void add_many(int count, const std::string& project, const Request& request = {}) {
    for (int added = 0; added < count; ++added) queue(request, project);
    settle();
  }

  void finish(JobId id) {
    state.jobs.erase(id);
    settle();
  }

  /// It lasts until the next call.
  SchedulerInput scheduler_input() {
    auto nodes = more_nodes;
    nodes.insert(nodes.begin(), node);
    return {state,      cluster.emplace(std::move(nodes)),
            conditions, workload_profile,
            policy,     now,
            nullptr,    nullptr,
            &run_times};
  }

  void settle() {
    const auto seen = scheduler_input();
    plan = schedule(seen);
    Footprints footprints;
    for (const auto& eviction : plan.evictions) {
      const auto& job = state.jobs.at(eviction.job);
      if (measure && !job.status.stop && !job.is_paused()) footprints.emplace(job.id, measure(job));
    }
    for (const auto& job : carried_out(plan, seen, footprints)) state.apply(job);
  }

  /// The jobs that are pausing or resuming finish that. Returns how many there were.
  int let_pauses_go_on() {
    int count = 0;
    for (auto& [id, job] : state.jobs) {
      if (job.pause() == nullptr || job.is_paused() || job.status.stop) continue;
      job = control::after_pause_step(job, {}, job.pause()->size, policy, now);
      ++count;
    }
    settle();
    return count;
  }

  Result<> suspend(JobId id, const Footprint& footprint = {}) {
    state.apply(TRY(control::suspended(state.jobs.at(id), Pause::Cause::asked, "", footprint,
                                       scheduler_input())));
    let_pauses_go_on();
    return {};
  }

  void resume(JobId id) {
    state.apply(control::resumed(state.jobs.at(id)).value());
    settle();
  }

  /// The jobs that have been told to end do so, and are queued again. Returns which they were.
  std::vector<JobId> let_evicted_go() {
    std::vector<JobId> gone;
    for (auto& [id, job] : state.jobs) {
      if (!job.status.stop) continue;
      job.requeue({EndReason::preempted, job.status.stop->message});
      gone.push_back(id);
    }
    settle();
    return gone;
  }

  /// The indexes of its cards, such as "01", or "waits" or "paused".
  [[nodiscard]] std::string place_of(JobId id) const {
    const auto* grant = state.jobs.at(id).held();
    if (grant == nullptr) return state.jobs.at(id).is_paused() ? "paused" : "waits";
    std::string indexes;
    for (const auto& slice : grant->slices) indexes += slice.card.substr(4);
    return indexes;
  }

  [[nodiscard]] std::string held_by(const std::string& project) const {
    MilliGpus held;
    for (const auto& [id, job] : state.jobs) {
      if (job.spec.project == project && job.held() != nullptr) held += job.held()->counts();
    }
    return to_text(held);
  }

  [[nodiscard]] std::string why(JobId id) const {
    const auto* wait = plan.wait_of(id);
    return wait != nullptr ? explain(state.jobs.at(id), *wait, now).what : "it does not wait";
  }

  Node node;
  std::vector<Node> more_nodes;
  Conditions conditions;
  State state;
  Policy policy;
  Time now;
  Plan plan;
  Workload workload;
  WorkloadProfile workload_profile;
  RunTimes run_times;
  std::optional<NodeIndex> cluster;
  /// What an evicted job holds. Without it, none is paused.
  std::function<Footprint(const Job&)> measure;
};

}  // namespace tranche::test

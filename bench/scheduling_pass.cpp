// Times one pass of the server's scheduler over 10,000 waiting jobs of 100 projects on 1,000 nodes.
// It exits with 1 if the median of any case is 100 ms or more.

#include <algorithm>
#include <array>
#include <random>

#include <fmt/core.h>

#include "model/projects/quota.h"
#include "scheduler/scheduler.h"

namespace tranche {
namespace {

using namespace std::chrono_literals;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int node_count = 1000;
constexpr int cards_in_a_node = 8;
constexpr int project_count = 100;
constexpr std::size_t waiting_jobs = 10'000;
constexpr Milliseconds target{100};

NodeIndex two_models() {
  std::vector<Node> nodes;
  for (int number = 0; number < node_count; ++number) {
    auto& node = nodes.emplace_back();
    node.name = std::to_string(number);
    node.cpus = cpus(96);
    node.memory = gib(1024);
    const bool is_large = number % 4 == 0;
    for (int index = 0; index < cards_in_a_node; ++index) {
      node.cards.push_back({.uuid = fmt::format("GPU-{}-{}", number, index),
                            .model = is_large ? "h100" : "a100",
                            .memory = gib(is_large ? 80 : 40),
                            .usable_memory = gib(is_large ? 80 : 40)});
    }
  }
  return NodeIndex(std::move(nodes));
}

/// Equal quotas that add up to the cluster, and no limits. Half the projects are in departments.
class World {
 public:
  World() : conditions_{.cards = std::vector<CardCondition>(cluster_.card_count())} {
    for (int number = 0; number < project_count; ++number) {
      Project project{std::to_string(number), cluster_.capacity() / project_count, no_limit};
      if (number % 2 == 0) {
        project.department = std::to_string(number / 10);
        state_.apply(Department{.name = *project.department, .limit = no_limit});
      }
      state_.apply(project);
    }
  }

  /// Brings the queue up to its length, with jobs of the first `projects`.
  void fill_queue(std::size_t projects) {
    auto queued = static_cast<std::size_t>(std::ranges::count_if(
        state_.jobs, [](const auto& entry) { return !entry.second.status.attempt; }));
    for (; queued < waiting_jobs; ++queued) {
      const Job job{.id = JobId{static_cast<std::int64_t>(state_.last_job) + 1},
                    .spec = {.project = std::to_string(random_() % projects),
                             .identity = {static_cast<std::uint32_t>(random_() % 5)},
                             .request = any_request(),
                             .submitted_at = now_}};
      workload_.observe(job.spec.request);
      state_.apply(job);
    }
    workload_profile_ = workload_.profile_for(cluster_);
  }

  void carry_out_a_plan() {
    for (const auto& job : carried_out(schedule(input()), input())) state_.apply(job);
  }

  void drop_queued_and_evicted() {
    std::erase_if(state_.jobs, [](const auto& entry) {
      return !entry.second.status.attempt || entry.second.status.stop;
    });
  }

  void let_pass(Duration time) { now_ += time; }

  /// Prints a row, and returns whether the target is met.
  [[nodiscard]] bool measure(const char* name) const {
    std::array<Milliseconds, 21> times{};
    Plan plan;
    for (auto& time : times) {
      const auto began = std::chrono::steady_clock::now();
      plan = schedule(input());
      time = std::chrono::steady_clock::now() - began;
    }
    std::ranges::sort(times);
    const auto median = times[times.size() / 2];
    fmt::print("{:<44}{:>8}{:>8}{:>8}{:>10.1f}{:>8.1f}  {}\n", name,
               state_.jobs.size() - waiting_jobs, plan.starts.size(), plan.evictions.size(),
               median.count(), times.back().count(), median < target ? "met" : "MISSED");
    return median < target;
  }

 private:
  /// 72 shapes: two in five are shares, a quarter name a model, and a third have a time limit.
  Request any_request() {
    constexpr std::array counts{1, 1, 1, 1, 1, 2, 2, 4, 8};
    constexpr std::array gibibytes{4, 8, 10, 16, 20};
    Request request;
    if (random_() % 5 < 2) {
      request.resources.gpu_memory = gib(gibibytes.at(random_() % gibibytes.size()));
    } else {
      request.resources.gpus = counts.at(random_() % counts.size());
    }
    if (const auto each = static_cast<std::int64_t>(random_() % 4); each > 0) {
      request.resources.cpus =
          cpus(request.resources.gpu_memory ? each : 4 * each * request.resources.gpus);
    }
    if (random_() % 4 == 0) request.placement.gpu_model = "h100";
    if (random_() % 3 == 0) request.policy.time_limit = 2h * static_cast<int>(1 + random_() % 24);
    return request;
  }

  [[nodiscard]] SchedulerInput input() const {
    return {state_, cluster_, conditions_, workload_profile_, policy_, now_};
  }

  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): every run is to time the same cases.
  std::mt19937_64 random_{1};
  NodeIndex cluster_ = two_models();
  Conditions conditions_;
  State state_;
  Workload workload_;
  WorkloadProfile workload_profile_;
  Policy policy_;
  Time now_;
};

bool meets_the_target() {
  fmt::print("{:<44}{:>8}{:>8}{:>8}{:>10}{:>8}\n", "Simulated; times in ms", "running", "starts",
             "evicts", "median", "worst");
  World world;
  world.fill_queue(project_count / 2);
  bool met = world.measure("an empty cluster fills");
  world.carry_out_a_plan();
  world.fill_queue(project_count / 2);
  world.carry_out_a_plan();
  world.fill_queue(project_count / 2);
  met = world.measure("half the projects hold it all, and want more") && met;

  world.drop_queued_and_evicted();
  world.let_pass(1h);
  world.fill_queue(project_count);
  met = world.measure("the other half reclaim, all at once") && met;
  world.carry_out_a_plan();
  world.fill_queue(project_count);
  return world.measure("the evicted jobs are in their grace period") && met;
}

}  // namespace
}  // namespace tranche

int main() {
  return tranche::meets_the_target() ? 0 : 1;
}

#pragma once

// A small server to try decisions on.

#include <string>
#include <vector>

#include "model/state.h"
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

inline Request share(std::int64_t gibibytes) {
  return {.gpu_memory = gib(gibibytes)};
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
  explicit Lab(std::size_t cards)
      : node(node_of(cards)), conditions{std::vector<CardCondition>(cards), mib(64)} {
    state.apply(Project{"default"});
  }

  /// Queues a job, and starts what can start.
  JobId add(const Request& request, const std::string& project = "default") {
    const JobId id{static_cast<std::int64_t>(state.last_job) + 1};
    state.apply(Job{.id = id, .project = project, .request = request});
    settle();
    return id;
  }

  void finish(JobId id) {
    state.jobs.erase(id);
    settle();
  }

  void settle() {
    plan = schedule(state, node, conditions);
    for (const auto& start : plan.starts) state.jobs.at(start.job).attempt = {.grant = start.grant};
  }

  /// The indexes of its cards, such as "01", or "waits".
  [[nodiscard]] std::string place_of(JobId id) const {
    const auto* grant = state.jobs.at(id).held();
    if (grant == nullptr) return "waits";
    std::string indexes;
    for (const auto& slice : grant->slices) indexes += slice.card.substr(4);
    return indexes;
  }

  [[nodiscard]] std::string why(JobId id) const {
    return explain(state.jobs.at(id), plan.waits.at(id).cause).what;
  }

  Node node;
  Conditions conditions;
  State state;
  Plan plan;
};

}  // namespace tranche::test

#pragma once

#include <map>
#include <span>
#include <vector>

#include "model/state.h"
#include "scheduler/capacity/node_index.h"
#include "scheduler/conditions.h"
#include "scheduler/explain/wait.h"
#include "scheduler/placement/shape.h"
#include "scheduler/placement/workload.h"
#include "scheduler/policy.h"

namespace tranche {

struct Start {
  JobId job{};
  Grant grant;
  std::optional<Backfill> backfill;
};

/// What a job will take once the jobs in its way have left.
struct Awaited {
  std::size_t node = 0;
  /// The least that it can do with.
  Bytes memory;
  /// The jobs whose partitions would have to be cut differently.
  std::vector<JobId> recuts;
};

struct ProjectShare {
  MilliGpus fair_share;
  double recent_use = 0;
};

/// Every queued job either starts or waits. So does every paused one that wants its GPUs back.
struct Plan {
  std::vector<Start> starts;
  std::vector<JobId> resumptions;
  /// By id.
  std::vector<Wait> waits;
  std::vector<Eviction> evictions;
  /// The jobs that others are evicted for, each with the name of its node.
  std::vector<std::pair<JobId, std::string>> clearings;
  /// The paused jobs for which room is no longer being cleared.
  std::vector<JobId> lapsed_clearings;
  std::vector<Awaited> awaited;
  /// A job that starts on another's ticket spends it, and leaves its own in exchange.
  std::map<JobId, JobId> tickets;
  std::map<std::string, ProjectShare, std::less<>> shares;
  /// When the plan would change with time alone, as when a minimum run time ends or a window
  /// begins.
  std::optional<Time> stale_at;

  /// Null unless the job waits.
  [[nodiscard]] const Wait* wait_of(JobId job) const;
};

/// All that a plan follows from.
struct SchedulerInput {
  const State& state;
  const NodeIndex& cluster;
  const Conditions& conditions;
  const WorkloadProfile& workload_profile;
  const Policy& policy;
  Time now;
  /// What earlier passes have worked out, if that is kept. It changes no plan.
  Shapes* shapes = nullptr;
};

/// A simulation has no use for waits or shares, and is faster without them.
enum class Detail : std::uint8_t { explained, decisions_only };

/// Decides what starts, what is evicted and what waits. docs/explanation/scheduling.md has the
/// rules.
///
/// `newcomers` are planned as though they had joined the end of the queue.
Plan schedule(const SchedulerInput& input, std::span<const Job> newcomers = {},
              Detail detail = Detail::explained);

/// Fails for a job that could never run, or that its project cannot pay for. It is refused rather
/// than queued.
Result<> check_could_run(const Job& job, const SchedulerInput& input);

/// For evicted jobs: what each holds, or why it cannot be paused. One that is absent is not to be.
using Footprints = std::map<JobId, Result<Footprint>>;

/// The jobs that the plan changes, as they are to be.
std::vector<Job> carried_out(const Plan& plan, const SchedulerInput& input,
                             const Footprints& footprints = {});
/// Evicts it by ending it. One that is already being ended keeps its reason, and is only hurried.
void tell_to_leave(Job& job, std::string message, const Policy& policy, Time now);

}  // namespace tranche

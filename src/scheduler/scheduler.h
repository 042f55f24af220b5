#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "model/state.h"
#include "scheduler/capacity/room.h"
#include "scheduler/conditions.h"
#include "scheduler/explain/wait.h"
#include "scheduler/placement/shape.h"
#include "scheduler/placement/workload.h"
#include "scheduler/policy.h"
#include "scheduler/queue/run_times.h"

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
  Host host;
  /// The jobs whose partitions would have to be cut differently.
  std::vector<JobId> recuts;
};

struct ProjectShare {
  MilliGpus fair_share;
  double recent_use = 0;
  /// Whether it holds and waits for more than that.
  bool wants_more = false;
};

/// Every queued job either starts or waits. So does every paused one that wants its GPUs back.
struct Plan {
  std::vector<Start> starts;
  std::vector<JobId> resumptions;
  /// Those of them that resume on other cards: the card of each slice.
  std::map<JobId, std::vector<std::string>> moves;
  /// Those of them that get less host memory than they had: how much.
  std::map<JobId, Bytes> lowered_memory;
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
  /// By their places in the input: the backlogs that might have changed the plan. Unless there are
  /// none, it is not to be carried out. Show more of those jobs, and plan again.
  std::vector<std::size_t> backlogs_needed;

  /// Null unless the job waits.
  [[nodiscard]] const Wait* wait_of(JobId job) const;
};

/// Stands for the back of one member's line, so that a pass need not weigh a long queue whole. Its
/// jobs are left out of the state. They are all preemptible, of one priority, and wait only for
/// room.
struct Backlog {
  /// The oldest of them, which is younger than any of the member's that the state has.
  JobId first{};
  MilliGpus cost;
  /// Of each kind of request among them, the one with the shortest time limit. Never empty.
  std::vector<const Job*> samples;
};

/// For a caller that plans very often, and knows when these change.
struct KnownRoom {
  /// The cluster under its conditions, with no job in it.
  Room empty;
  /// Of the grant of every job that has one.
  std::unordered_map<JobId, Use> uses;
};

/// All that a plan follows from.
struct SchedulerInput {
  const State& state;
  const NodeIndex& cluster;
  const Conditions& conditions;
  const WorkloadProfile& workload_profile;
  const Policy& policy;
  Time now;
  /// What earlier passes have worked out, if that is kept. Neither of these changes a plan.
  Shapes* shapes = nullptr;
  const KnownRoom* known_room = nullptr;
  /// Without it, only time limits let jobs backfill.
  const RunTimes* run_times = nullptr;
  std::span<const Backlog> backlogs;
};

/// A simulation has no use for the reasons why jobs wait, and is faster without them.
enum class Detail : std::uint8_t { explained, decisions_only };

/// Decides what starts, what is evicted and what waits. docs/explanation/scheduling.md has the
/// rules.
///
/// `newcomers` are planned as though they had joined the end of the queue.
Plan schedule(const SchedulerInput& input, std::span<const Job> newcomers = {},
              Detail detail = Detail::explained);

/// As `schedule`, as though the state had no jobs but those, which go from the oldest.
Plan schedule_only(const SchedulerInput& input, std::span<const Job* const> jobs, Detail detail);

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

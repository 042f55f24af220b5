#pragma once

#include <optional>

#include "scheduler/placement/workload.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

namespace tranche::control {

/// Runs the scheduler for the controller, and spares a long queue the work that would only be
/// repeated. Most rounds are for a sample or a deadline, and change nothing that a plan rests on.
class Planner {
 public:
  /// Learns the workload afresh, from the store's last jobs.
  Result<> learn_from(store::Lookup& past, const NodeIndex& nodes);
  /// Call it before the change is applied.
  void note(const Change& change, const State& state, const NodeIndex& nodes);
  void note_new_nodes(const NodeIndex& nodes);

  /// Whether the last plan, which has been carried out, still holds. Jobs that have joined a long
  /// queue since, and can only wait, are added to it.
  bool try_to_rest(SchedulerInput input);
  void make_plan(SchedulerInput input);
  /// Leaves the last plan with none, so call it only before `make_plan`.
  std::vector<Wait> take_waits() { return std::exchange(plan_.waits, {}); }
  /// Call it once all that follows from that plan has been recorded.
  void note_carried_out(const SchedulerInput& input);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const WorkloadProfile& profile() const { return profile_; }
  [[nodiscard]] const RunTimes& run_times() const { return run_times_; }
  /// As `expected_starts`, or else as the plan has it. It is worked out when it is asked for.
  [[nodiscard]] std::optional<Time> expected_start(JobId job, const SchedulerInput& input) const;

 private:
  void use_known_shapes(SchedulerInput& input);
  bool add_newcomers(const SchedulerInput& input);

  RunTimes run_times_;
  /// Submitted since the last plan.
  std::vector<JobId> newcomers_;
  /// The first that wait in a long queue, from the oldest.
  std::vector<JobId> front_;
  mutable std::map<JobId, Time> expected_starts_;
  mutable std::optional<Time> forecast_at_;
  mutable bool is_forecast_of_this_plan_ = false;
  Workload workload_;
  WorkloadProfile profile_;
  Plan plan_;
  std::optional<Shapes> shapes_;
  Conditions planned_for_;
  Time planned_at_;
  Time rests_until_;
};

}  // namespace tranche::control

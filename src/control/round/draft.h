#pragma once

#include <string>
#include <vector>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// The changes of a command that takes several steps, each of which sees those before it. A draft
/// that fails midway is thrown away, so a refused command changes nothing.
class Draft {
 public:
  /// It leaves out prices, charges, pools, sign-ins, mail and the jobs that wait, which no such
  /// command looks at. All else that the input refers to must outlive it.
  explicit Draft(const SchedulerInput& input);

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return cluster_->nodes(); }
  /// All of them as one.
  [[nodiscard]] const Node& node() const { return cluster_->whole(); }
  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] SchedulerInput scheduler_input() const {
    return {state_, *cluster_, *conditions_, *workload_profile_, *policy_, now_};
  }

  void record(Change change);
  /// `prefix`, a dash, and eight hexadecimal digits that nothing has had before.
  std::string new_id(std::string_view prefix);

  [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }

 private:
  State state_;
  const NodeIndex* cluster_;
  const Conditions* conditions_;
  const WorkloadProfile* workload_profile_;
  const Policy* policy_;
  Time now_;
  std::vector<Change> changes_;
};

}  // namespace tranche::control

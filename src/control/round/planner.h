#pragma once

#include <optional>

#include "scheduler/scheduler.h"

namespace tranche::control {

/// Runs the scheduler for the controller, and spares a long queue the work that would only be
/// repeated. Most rounds are for a sample or a deadline, and change nothing that a plan rests on.
class Planner {
 public:
  void note_new_state() { rests_until_ = {}; }
  void note_new_cluster() {
    shapes_.reset();
    note_new_state();
  }

  /// Whether the last plan, which has been carried out, still holds.
  [[nodiscard]] bool can_rest(const SchedulerInput& input) const;

  [[nodiscard]] Plan plan(SchedulerInput input);
  /// Call it once all that follows from that plan has been recorded.
  void note_carried_out(const Plan& plan, const SchedulerInput& input);

 private:
  std::optional<Shapes> shapes_;
  Conditions planned_for_;
  Time planned_at_;
  Time rests_until_;
};

}  // namespace tranche::control

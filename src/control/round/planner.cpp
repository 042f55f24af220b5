#include "control/round/planner.h"

#include <algorithm>

#include "scheduler/gangs.h"

namespace tranche::control {
namespace {

/// How many shapes are kept of requests that no job has any more.
constexpr std::size_t spare_shapes = 100;
/// Time alone changes a plan only slowly, as past use fades. So a pass that costs more is made less
/// often: for each millisecond of rest this many jobs wait.
constexpr std::int64_t jobs_for_a_millisecond = 10;
constexpr Duration longest_rest_of_a_plan = std::chrono::seconds(1);

}  // namespace

bool Planner::can_rest(const SchedulerInput& input) const {
  return planned_at_ <= input.now && input.now < rests_until_ && input.conditions == planned_for_;
}

Plan Planner::plan(SchedulerInput input) {
  const auto& refused = input.conditions.shares_refused;
  if (!shapes_ || !shapes_->is_for(input.cluster, refused) ||
      shapes_->size() > input.state.jobs.size() * 2 + spare_shapes)
    shapes_.emplace(input.cluster, refused);
  input.shapes = &*shapes_;
  planned_for_ = input.conditions;
  planned_at_ = input.now;
  return schedule_with_gangs(input);
}

void Planner::note_carried_out(const Plan& plan, const SchedulerInput& input) {
  // A plan accounts for its own starts, and not for what becomes of its other steps.
  if (!plan.evictions.empty() || !plan.resumptions.empty() || !plan.lapsed_clearings.empty())
    return;
  const Duration rest(std::ssize(plan.waits) / jobs_for_a_millisecond);
  rests_until_ =
      std::min(input.now + std::min(rest, longest_rest_of_a_plan), plan.stale_at.value_or(never));
}

}  // namespace tranche::control

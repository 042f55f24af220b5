#include "control/round/planner.h"

#include <algorithm>
#include <ranges>

#include "scheduler/gangs.h"

namespace tranche::control {
namespace {

/// How many shapes are kept of requests that no job has any more.
constexpr std::size_t spare_shapes = 100;
/// Time alone changes a plan only slowly, as past use fades. So a pass that costs more is made less
/// often: for each millisecond of rest this many jobs wait.
constexpr std::int64_t jobs_for_a_millisecond = 10;
constexpr Duration longest_rest_of_a_plan = std::chrono::seconds(1);
constexpr int jobs_to_learn_from = 512;

}  // namespace

Result<> Planner::learn_from(store::Lookup& past, const NodeIndex& nodes) {
  const auto latest = TRY(past.find_jobs({.with_finished = true, .limit = jobs_to_learn_from}));
  workload_ = {};
  for (const auto& job : latest | std::views::reverse) workload_.observe(job.spec.request);
  note_new_nodes(nodes);
  return {};
}

void Planner::note(const Change& change, const State& state, const NodeIndex& nodes) {
  const auto* job = std::get_if<Job>(&change);
  if (job != nullptr && job->id > state.last_job && workload_.observe(job->spec.request))
    profile_ = workload_.profile_for(nodes);
  rests_until_ = {};
}

void Planner::note_new_nodes(const NodeIndex& nodes) {
  profile_ = workload_.profile_for(nodes);
  shapes_.reset();
  rests_until_ = {};
}

bool Planner::can_rest(const SchedulerInput& input) const {
  return planned_at_ <= input.now && input.now < rests_until_ && input.conditions == planned_for_;
}

void Planner::make_plan(SchedulerInput input) {
  const auto& refused = input.conditions.shares_refused;
  if (!shapes_ || !shapes_->is_for(input.cluster, refused) ||
      shapes_->size() > input.state.jobs.size() * 2 + spare_shapes)
    shapes_.emplace(input.cluster, refused);
  input.shapes = &*shapes_;
  planned_for_ = input.conditions;
  planned_at_ = input.now;
  plan_ = schedule_with_gangs(input);
}

void Planner::note_carried_out(const SchedulerInput& input) {
  // A plan accounts for its own starts, and not for what becomes of its other steps.
  if (!plan_.evictions.empty() || !plan_.resumptions.empty() || !plan_.lapsed_clearings.empty())
    return;
  const Duration rest(std::ssize(plan_.waits) / jobs_for_a_millisecond);
  rests_until_ =
      std::min(input.now + std::min(rest, longest_rest_of_a_plan), plan_.stale_at.value_or(never));
}

}  // namespace tranche::control

#include "control/round/planner.h"

#include <algorithm>
#include <ranges>

#include "scheduler/explain/forecast.h"

namespace tranche::control {
namespace {

/// How many shapes are kept of requests that no job has any more.
constexpr std::size_t spare_shapes = 100;
/// Time alone changes a plan only slowly, as past use fades. So a pass that costs more is made less
/// often: it rests this long for each job that waits.
constexpr Duration rest_for_a_job = std::chrono::milliseconds(1);
constexpr Duration longest_rest_of_a_plan = std::chrono::seconds(30);
constexpr int jobs_to_learn_from = 512;
/// With this many waiting, a job that joins them is weighed beside the first few, and not beside
/// all.
constexpr std::size_t long_queue = 256;
constexpr int jobs_in_front = 24;
/// With more waiting, a forecast serves the plans that follow it for a while.
constexpr std::size_t short_queue = 32;
constexpr Duration between_forecasts = std::chrono::seconds(1);

/// What these change reaches a plan through its conditions, or not at all.
template <typename Row>
constexpr bool is_beside_the_plan =
    std::is_same_v<Row, AuditRecord> || std::is_same_v<Row, Reading> ||
    std::is_same_v<Row, Entry> || std::is_same_v<Row, OpenCharge> || std::is_same_v<Row, Balance> ||
    std::is_same_v<Row, Spending> || std::is_same_v<Row, UserRecord>;

}  // namespace

Result<> Planner::learn_from(store::Lookup& past, const NodeIndex& nodes) {
  const auto latest = TRY(past.find_jobs({.with_finished = true, .limit = jobs_to_learn_from}));
  workload_ = {};
  run_times_ = {};
  for (const auto& job : latest | std::views::reverse) {
    workload_.observe(job.spec.request);
    run_times_.observe(job);
  }
  note_new_nodes(nodes);
  return {};
}

void Planner::note(const Change& change, const State& state, const NodeIndex& nodes) {
  const auto* job = std::get_if<Job>(&change);
  if (job != nullptr) run_times_.observe(*job);
  const bool is_new = job != nullptr && job->id > state.last_job;
  if (is_new && workload_.observe(job->spec.request)) profile_ = workload_.profile_for(nodes);
  if (is_new && holds_alternative<Batch>(job->kind) && !job->status.outcome) {
    newcomers_.push_back(job->id);
  } else if (!std::visit([]<typename Row>(const Row&) { return is_beside_the_plan<Row>; },
                         change)) {
    rests_until_ = {};
  }
}

void Planner::note_new_nodes(const NodeIndex& nodes) {
  profile_ = workload_.profile_for(nodes);
  shapes_.reset();
  rests_until_ = {};
}

bool Planner::try_to_rest(SchedulerInput input) {
  if (input.now < planned_at_ || input.now >= rests_until_ || input.conditions != planned_for_)
    return false;
  use_known_shapes(input);
  return newcomers_.empty() || add_newcomers(input);
}

/// A job that must wait behind the front of the queue must wait behind the whole of it. What it
/// adds to its project's demand is weighed by the next whole plan.
bool Planner::add_newcomers(const SchedulerInput& input) {
  if (plan_.waits.size() < long_queue) return false;
  auto jobs = input.state.active_jobs();
  std::erase_if(
      jobs, [](const Job* job) { return job->granted() == nullptr && !job->is_instance_run(); });
  for (const auto* ids : {&front_, &newcomers_}) {
    for (const auto id : *ids) jobs.push_back(&input.state.jobs.at(id));
  }
  const auto trial = schedule_only(input, jobs, Detail::explained);
  if (!trial.starts.empty() || !trial.resumptions.empty() || !trial.evictions.empty()) return false;
  for (const auto id : std::exchange(newcomers_, {})) {
    auto& wait = plan_.waits.emplace_back(*trial.wait_of(id));
    wait.position = static_cast<int>(plan_.waits.size());
    wait.due.reset();
  }
  rests_until_ = std::min(rests_until_, trial.stale_at.value_or(never));
  plan_.stale_at = rests_until_;
  return true;
}

void Planner::use_known_shapes(SchedulerInput& input) {
  const auto& refused = input.conditions.shares_refused;
  if (!shapes_ || !shapes_->is_for(input.cluster, refused) ||
      shapes_->size() > input.state.jobs.size() * 2 + spare_shapes)
    shapes_.emplace(input.cluster, refused);
  input.shapes = &*shapes_;
}

void Planner::make_plan(SchedulerInput input) {
  use_known_shapes(input);
  planned_for_ = input.conditions;
  planned_at_ = input.now;
  plan_ = schedule(input);
  is_forecast_of_this_plan_ = false;
  newcomers_.clear();
  front_.clear();
  for (const auto& wait : plan_.waits) {
    if (wait.position > jobs_in_front) continue;
    const auto& job = input.state.jobs.at(wait.job);
    if (!job.status.attempt && !job.is_instance_run() && !job.spec.gang) front_.push_back(job.id);
  }
}

std::optional<Time> Planner::expected_start(JobId job, const SchedulerInput& input) const {
  const auto* wait = plan_.wait_of(job);
  if (wait == nullptr) return std::nullopt;
  const bool is_recent = forecast_at_ && abs(input.now - *forecast_at_) < between_forecasts;
  if (!is_forecast_of_this_plan_ && (!is_recent || plan_.waits.size() <= short_queue)) {
    expected_starts_ = expected_starts(input, plan_);
    forecast_at_ = input.now;
    is_forecast_of_this_plan_ = true;
  }
  const auto found = expected_starts_.find(job);
  return found != expected_starts_.end() ? found->second : wait->due;
}

void Planner::note_carried_out(const SchedulerInput& input) {
  // A plan accounts for its own starts, and not for what becomes of its other steps.
  if (!plan_.evictions.empty() || !plan_.resumptions.empty() || !plan_.lapsed_clearings.empty())
    return;
  const auto rest = rest_for_a_job * std::ssize(plan_.waits);
  rests_until_ =
      std::min(input.now + std::min(rest, longest_rest_of_a_plan), plan_.stale_at.value_or(never));
}

}  // namespace tranche::control

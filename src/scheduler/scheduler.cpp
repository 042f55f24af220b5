#include "scheduler/scheduler.h"

#include <algorithm>

#include "scheduler/capacity/accounts.h"
#include "scheduler/pass.h"
#include "scheduler/preemption/pause_memory_budget.h"

namespace tranche {
namespace {

/// From then on it is as any job that started in its turn.
void drop_guess(Job& job) {
  auto& attempt = job.status.attempt;
  if (attempt && attempt->backfill && attempt->backfill->expected_end) attempt->backfill.reset();
}

void preempt(Job& job, const Eviction& eviction, const Footprints& footprints,
             PauseMemoryBudget& budget, const SchedulerInput& input) {
  auto message = explain(job, eviction);
  if (auto& attempt = job.status.attempt; eviction.has_overrun && attempt && attempt->backfill)
    attempt->backfill->ahead_of = eviction.for_job;
  if (const auto measured = footprints.find(job.id); measured != footprints.end()) {
    const auto footprint = measured->second.and_then(
        [&](const Footprint& each) { return budget.take(job, each).map([&] { return each; }); });
    if (footprint) {
      job.begin_pausing(Pause::Cause::preempted, message, *footprint, input.now);
      return;
    }
    message = not_paused(message, footprint.error().message);
  }
  if (eviction.has_overrun && !job.status.stop) {
    // It never agreed to the guess, so the other job waits after all.
    drop_guess(job);
  } else {
    tell_to_leave(job, std::move(message), input.policy, input.now);
  }
}

}  // namespace

const Wait* Plan::wait_of(JobId job) const {
  const auto found = std::ranges::lower_bound(waits, job, {}, &Wait::job);
  return found != waits.end() && found->job == job ? &*found : nullptr;
}

Plan schedule(const SchedulerInput& input, std::span<const Job> newcomers, Detail detail) {
  std::vector<const Job*> jobs;
  jobs.reserve(input.state.jobs.size() + newcomers.size());
  for (const auto& [id, job] : input.state.jobs) jobs.push_back(&job);
  for (const auto& job : newcomers) jobs.push_back(&job);
  return schedule_only(input, jobs, detail);
}

Plan schedule_only(const SchedulerInput& input, std::span<const Job* const> jobs, Detail detail) {
  // A pass cannot take back what it has done for a part of a gang. So it is made again, and the
  // gangs that fell short wait in it.
  Pass::ShortGangs short_gangs;
  while (true) {
    const auto known = short_gangs.size();
    auto plan = Pass(input, jobs, detail, short_gangs).run();
    if (short_gangs.size() == known) return plan;
  }
}

Result<> check_could_run(const Job& job, const SchedulerInput& input) {
  const auto check_on = [&](const NodeIndex& cluster) -> Result<> {
    Shapes shapes(cluster, input.conditions.shares_refused);
    const auto shape = TRY(shapes.of(job.spec.request));
    TRY(input.conditions.check_funded(job));
    Accounts accounts(input.state, cluster, cluster.capacity());
    return check_within_limits(job, shape, accounts.owner_of(job), cluster);
  };
  auto now = check_on(input.cluster);
  const auto& prospects = input.conditions.prospects;
  TRY(now || !prospects ? now : check_on(*prospects));
  return job.nodes() > 1 ? check_has_nodes_for(job.spec.request, input.cluster, prospects.get())
                         : Result<>();
}

std::vector<Job> carried_out(const Plan& plan, const SchedulerInput& input,
                             const Footprints& footprints) {
  std::vector<Job> changed;
  std::map<JobId, std::size_t> places;
  const auto edit = [&](JobId id) -> Job& {
    const auto [place, is_new] = places.try_emplace(id, changed.size());
    return is_new ? changed.emplace_back(input.state.jobs.at(id)) : changed[place->second];
  };
  for (const auto& start : plan.starts) {
    edit(start.job).start(start.grant, start.backfill, input.now);
  }
  for (const auto& [id, ticket] : plan.tickets) edit(id).status.ticket = ticket;
  for (const auto& [id, node] : plan.clearings) {
    // Or it would wait behind a job that it displaces, and the two would take turns for ever.
    drop_guess(edit(id));
    edit(id).status.cleared_node = node;
  }
  for (const auto id : plan.lapsed_clearings) edit(id).status.cleared_node.reset();
  for (const auto id : plan.resumptions) {
    auto& job = edit(id);
    if (!overrun_by(job, input.state)) drop_guess(job);
    job.begin_resuming(input.now);
  }
  for (const auto& [id, cards] : plan.moves) edit(id).move_to(cards);
  for (const auto& [id, memory] : plan.lowered_memory) {
    if (auto& attempt = edit(id).status.attempt) attempt->grant.memory = memory;
  }
  auto budget = footprints.empty() ? PauseMemoryBudget() : PauseMemoryBudget(input, plan);
  for (const auto& eviction : plan.evictions)
    preempt(edit(eviction.job), eviction, footprints, budget, input);
  return changed;
}

void tell_to_leave(Job& job, std::string message, const Policy& policy, Time now) {
  auto stop = job.status.stop.value_or(Stop{EndReason::preempted, std::move(message)});
  stop.kill_at = now + std::min(job.policy().grace, policy.longest_eviction_grace);
  job.status.stop = std::move(stop);
}

}  // namespace tranche

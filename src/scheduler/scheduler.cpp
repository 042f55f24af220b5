#include "scheduler/scheduler.h"

#include <algorithm>

#include "scheduler/accounts.h"
#include "scheduler/pass.h"

namespace tranche {

const Wait* Plan::wait_of(JobId job) const {
  const auto found = std::ranges::lower_bound(waits, job, {}, &Wait::job);
  return found != waits.end() && found->job == job ? &*found : nullptr;
}

Plan schedule(const Situation& situation, std::span<const Job> newcomers, Detail detail) {
  return Pass(situation, detail).run(newcomers);
}

Result<> check_could_run(const Job& job, const Situation& situation) {
  Shapes shapes(situation.cluster, situation.conditions.shares_refused);
  const auto shape = TRY(shapes.of(job.request));
  Accounts accounts(situation.state, situation.cluster);
  return check_within_limits(job, shape, accounts.owner_of(job), situation.cluster);
}

std::vector<Job> carried_out(const Plan& plan, const Situation& situation) {
  std::vector<Job> changed;
  std::map<JobId, std::size_t> places;
  const auto edit = [&](JobId id) -> Job& {
    const auto [place, is_new] = places.try_emplace(id, changed.size());
    return is_new ? changed.emplace_back(situation.state.jobs.at(id)) : changed[place->second];
  };
  for (const auto& start : plan.starts) {
    edit(start.job).start(start.grant, start.backfill, situation.now);
  }
  for (const auto& [id, ticket] : plan.tickets) edit(id).ticket = ticket;
  for (const auto& [id, node] : plan.clearings) edit(id).cleared_node = node;
  for (const auto& eviction : plan.evictions) {
    auto& job = edit(eviction.job);
    // One that is already being ended keeps its reason, and is only hurried.
    auto stop = job.stop.value_or(Stop{EndReason::preempted, explain(job, eviction)});
    stop.kill_at =
        situation.now + std::min(job.request.grace, situation.policy.longest_eviction_grace);
    job.stop = std::move(stop);
  }
  return changed;
}

}  // namespace tranche

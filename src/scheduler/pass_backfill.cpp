// The part of a pass that lets short jobs use what is kept for others.

#include <algorithm>

#include "scheduler/pass.h"
#include "scheduler/queue/turns.h"

namespace tranche {
namespace {

/// A guess may be wrong, so it is made only of a job that would lose nothing by that. One with
/// several cards may turn out to have several ranks, which cannot be paused.
bool is_sure_to_pause(const Job& job, const Option& option, const SchedulerInput& input) {
  return input.policy.pause && job.policy().preemptible && job.policy().may_pause &&
         !job.spec.gang && option.count == 1 && option.slice != SliceKind::mig &&
         is_sure_of_pausing(input.cluster.whole(), 1);
}

bool went_ahead_of(const Job& backfilled, const Job& waiting) {
  const auto& attempt = backfilled.status.attempt;
  return waiting.id < backfilled.id ||
         (attempt && attempt->backfill && attempt->backfill->ahead_of == waiting.parts().first);
}

MilliGpus counted_by(const Meter& meter, std::span<Tenant* const> tenants) {
  MilliGpus sum;
  for (const auto* tenant : tenants) {
    for_each_meter(*tenant->job, *tenant->member, *tenant->model, [&](const Meter& each) {
      if (&each == &meter) sum += tenant->counts;
    });
  }
  return sum;
}

/// A guess costs a job neither its work, nor what its project is guaranteed against a borrower.
bool gives_way(const Tenant& overrunner, const Waiter& waiter) {
  return went_ahead_of(*overrunner.job, *waiter.job) && !overrunner.would_lose_work &&
         (overrunner.member->project == waiter.owner->project || waiter.right() == Right::quota ||
          is_over_its_guarantee(overrunner));
}

}  // namespace

std::optional<JobId> overrun_by(const Job& job, const State& state) {
  const auto& attempt = job.status.attempt;
  if (!attempt || !attempt->backfill || !attempt->backfill->expected_end) return std::nullopt;
  const auto ahead = state.jobs.find(attempt->backfill->ahead_of);
  if (ahead == state.jobs.end() || ahead->second.status.attempt || ahead->second.status.outcome)
    return std::nullopt;
  return ahead->first;
}

std::optional<std::pair<Spot, std::optional<Backfill>>> Pass::gap_for(const Waiter& waiter,
                                                                      Time gone_by) {
  auto& too_late = dead_ends_of(*waiter.shape).too_late;
  if (gone_by >= too_late) return std::nullopt;
  const auto options = admitted(waiter, gone_by);
  if (options.empty()) return std::nullopt;
  auto spot = packer_.place(*waiter.shape, options);
  std::optional<Backfill> constraints;
  const auto go_ahead_of = [&](const Backfill& other) {
    if (!constraints || other.until < constraints->until) constraints = other;
  };
  for (const auto node : nodes_open_to_backfill_) {
    if (spot) break;
    spot = packer_.place_on(node, *waiter.shape, options, gone_by);
    if (!spot) continue;
    for (const auto& keep : room_[node].keeps) {
      if (keep.until && gone_by <= *keep.until) go_ahead_of({keep.job, *keep.until});
    }
  }
  if (!spot) {
    if (options.size() == waiter.shape->options.size()) too_late = gone_by;
    return std::nullopt;
  }
  for_each_meter(*waiter.job, *waiter.owner, model_of(*spot->option), [&](const Meter& meter) {
    if (meter.first_promise && !meter.admits(spot->option->cost(), never)) {
      go_ahead_of(*meter.first_promise);
    }
  });
  return std::pair(*spot, constraints);
}

bool Pass::backfill(const Waiter& waiter) {
  const auto& job = *waiter.job;
  if (const auto& limit = job.policy().time_limit) {
    if (const auto gap = gap_for(waiter, input_.now + *limit + job.policy().grace)) {
      start(waiter, gap->first, gap->second);
      return true;
    }
  }
  if (input_.run_times == nullptr || !any_is_due_) return false;
  const auto expected = input_.run_times->expected_for(job);
  if (!expected) return false;
  auto gap = gap_for(waiter, input_.now + *expected);
  if (!gap || !is_sure_to_pause(job, *gap->first.option, input_)) return false;
  if (auto& terms = gap->second) terms->expected_end = input_.now + *expected;
  go_stale_at(input_.now + *expected);
  start(waiter, gap->first, gap->second);
  return true;
}

void Pass::note_guess(Tenant& tenant) {
  const auto& job = *tenant.job;
  const auto& attempt = job.status.attempt;
  if (!attempt || !attempt->backfill || !attempt->backfill->expected_end || job.is_paused()) return;
  const auto expected_end = *attempt->backfill->expected_end;
  expected_end > input_.now ? go_stale_at(expected_end) : overrunning_.push_back(&job);
  const auto ahead = input_.state.jobs.find(attempt->backfill->ahead_of);
  if (ahead != input_.state.jobs.end() && !ahead->second.status.attempt)
    tenant.gone_by = std::min(tenant.gone_by, std::max(expected_end, input_.now));
}

bool Pass::displace_overrunners(const Waiter& waiter) {
  if (overrunning_.empty() || is_oversize(waiter)) return false;
  std::vector<Tenant*> ahead;
  for (const auto* job : overrunning_) {
    for (auto* tenant : accounts_.tenants_on(input_.cluster.node_named(job->granted()->node))) {
      if (tenant->job == job && (tenant->leaving || gives_way(*tenant, waiter)))
        ahead.push_back(tenant);
    }
  }
  const auto spot_without = [&](std::span<Tenant* const> gone) -> std::optional<Spot> {
    const auto options = options_where(waiter, [&](const Meter& meter, const Option& option) {
      return meter.held - counted_by(meter, gone) + meter.promised + option.cost() <= meter.limit;
    });
    auto room = room_;
    for (const auto* tenant : gone) room.release(tenant->use);
    return Packer(room, input_.workload_profile, input_.policy.packing)
        .place(*waiter.shape, options);
  };
  auto spot = ahead.empty() ? std::nullopt : spot_without(ahead);
  if (!spot) return false;
  for (auto place = ahead.size(); place-- > 0;) {
    auto others = ahead;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(place));
    if (auto even_so = spot_without(others)) std::tie(spot, ahead) = std::pair(even_so, others);
  }
  std::erase_if(ahead, [](const Tenant* tenant) { return tenant->leaving; });
  const auto before = plan_.evictions.size();
  spot->use.host = room_[spot->use.node].least_host(*waiter.shape, *spot->option);
  clear_way(waiter, {*spot, ahead});
  for (auto& eviction : std::span(plan_.evictions).subspan(before)) eviction.has_overrun = true;
  return true;
}

}  // namespace tranche

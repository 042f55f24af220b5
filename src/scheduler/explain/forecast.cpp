#include "scheduler/explain/forecast.h"

#include <algorithm>

#include "scheduler/capacity/accounts.h"

namespace tranche {
namespace {

constexpr int most_waiting_jobs = 200;
/// Of jobs and nodes, over all the passes. It comes to some tens of milliseconds.
constexpr std::size_t most_weighed = 50'000;

Time end_of(const Job& job, Time now) {
  if (!job.status.attempt || (job.is_paused() && !job.status.stop)) return never;
  return std::max(expected_end(job, now - job.status.attempt->run_time(now)), now);
}

class Outlook {
 public:
  Outlook(const SchedulerInput& input, const Plan& plan)
      : input_(&input),
        shapes_(input.cluster, input.conditions.shares_refused),
        conditions_(input.conditions),
        state_{.projects = input.state.projects,
               .departments = input.state.departments,
               .gpus = input.state.gpus,
               .instances = input.state.instances},
        now_(input.now) {
    for (const auto* job : input.state.active_jobs()) {
      if (job->granted() != nullptr) state_.apply(*job);
    }
    const bool is_cut_short = std::ssize(plan.waits) > most_waiting_jobs;
    for (const auto& wait : plan.waits) {
      const auto job = input.state.jobs.find(wait.job);
      // What it comes after may have been left out, and would then seem to have finished.
      if (job == input.state.jobs.end() || job->second.status.outcome ||
          wait.position > most_waiting_jobs ||
          (is_cut_short && holds_alternative<AfterOthers>(wait.cause)))
        continue;
      state_.apply(job->second);
      waiting_.insert(wait.job);
    }
  }

  std::map<JobId, Time> run() && {
    for (std::size_t weighed = 0; weighed < most_weighed && !waiting_.empty() && now_ != never;) {
      weighed += state_.jobs.size() + input_->cluster.nodes().size();
      end_what_is_due();
      now_ = carry_out_a_plan();
    }
    return std::move(starts_);
  }

 private:
  void end_what_is_due() {
    std::erase_if(conditions_.closures, [&](const Closure& each) { return each.end <= now_; });
    for (auto next = state_.jobs.begin(); next != state_.jobs.end();) {
      auto& job = (next++)->second;
      // That takes no time here.
      job.finish_pause_step(now_);
      if (end_of(job, now_) > now_) continue;
      if (job.status.stop && job.status.stop->may_requeue() && job.policy().requeue &&
          holds_alternative<Batch>(job.kind)) {
        job.requeue({});
      } else {
        state_.jobs.erase(job.id);
      }
    }
  }

  /// Returns when the next is due.
  Time carry_out_a_plan() {
    const SchedulerInput input{
        state_, input_->cluster, conditions_, input_->workload_profile, input_->policy,
        now_,   &shapes_};
    const auto plan = schedule(input, {}, Detail::decisions_only);
    Footprints footprints;
    for (const auto& eviction : plan.evictions) {
      const auto& job = state_.jobs.at(eviction.job);
      if (input.policy.pause && job.policy().may_pause && !job.status.stop && !job.is_paused() &&
          !conditions_.unpausable.contains(job.id))
        footprints.emplace(job.id, Footprint{.may_move = true});
    }
    auto next = plan.stale_at > now_ ? plan.stale_at.value_or(never) : never;
    for (auto& job : carried_out(plan, input, footprints)) {
      if (job.held() != nullptr && waiting_.erase(job.id) > 0) starts_[job.id] = now_;
      if (job.pause() != nullptr && !job.is_paused()) next = now_;
      state_.jobs.at(job.id) = std::move(job);
    }
    for (const auto& [id, job] : state_.jobs) next = std::min(next, end_of(job, now_));
    return next;
  }

  const SchedulerInput* input_;
  Shapes shapes_;
  Conditions conditions_;
  State state_;
  Time now_;
  std::set<JobId> waiting_;
  std::map<JobId, Time> starts_;
};

}  // namespace

std::map<JobId, Time> expected_starts(const SchedulerInput& input, const Plan& plan) {
  return Outlook(input, plan).run();
}

}  // namespace tranche

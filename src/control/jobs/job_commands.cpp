#include "control/jobs/job_commands.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/jobs/admission.h"

namespace tranche::control {

namespace {

using namespace std::chrono_literals;

Result<> check_may_run_for(const Job& job, Duration limit, const Plan& plan, Time now) {
  if (!job.status.attempt) return {};
  const auto id = to_text(job.id);
  const auto& attempt = *job.status.attempt;
  if (job.status.stop && !job.status.stop->may_requeue()) {
    return fail(Code::invalid_state, "{0} is already being ended.\nSee why: tranche why {0}", id);
  }
  if (limit <= attempt.run_time(now)) {
    return fail(Code::invalid_argument,
                "{0} has already run for {1}.\nTo give it {2} more, write +{2}. To end it: tranche "
                "cancel {0}",
                id, to_text(attempt.run_time(now)), to_text(limit));
  }
  if (!attempt.backfill) return {};
  const auto* ahead = plan.wait_of(attempt.backfill->ahead_of);
  if (ahead == nullptr) return {};
  // The jobs that it waits for may have been given longer.
  const auto until = std::max(attempt.backfill->until, ahead->due.value_or(Time::min()));
  const auto longest = until - attempt.started_at - job.policy().grace;
  if (limit <= longest) return {};
  return fail(
      Code::invalid_state,
      "{} started before its turn, and running longer would delay {}.\nAsk for --time {} or less.",
      id, to_text(ahead->job), to_text(longest));
}

}  // namespace

std::optional<Job> cancelled(const Caller& caller, Job job, bool with_grace, Time now) {
  const bool would_be_requeued = job.status.stop && job.status.stop->may_requeue();
  if (job.status.stop && with_grace && !would_be_requeued) return std::nullopt;
  const auto message = fmt::format("it was cancelled by {}.", caller.name);
  if (job.status.attempt) {
    const auto kill_at = job.status.stop ? job.status.stop->kill_at : now + job.policy().grace;
    job.status.stop = {EndReason::cancelled, message, with_grace ? kill_at : now};
  } else {
    job.status.outcome = {EndReason::cancelled, message, std::nullopt, now};
  }
  return job;
}

Result<std::vector<Job>> those_with_time_ahead(const std::vector<Job>& jobs) {
  auto kept = jobs;
  std::erase_if(kept,
                [](const Job& job) { return job.status.stop && !job.status.stop->may_requeue(); });
  if (!kept.empty() || jobs.empty()) return kept;
  return fail(
      Code::invalid_state,
      "{0} is already being ended, and more time would not stop that.\nSee why: tranche why {0}",
      to_text(jobs.front().id));
}

Result<Job> edited(const Caller& caller, Job job, const JobEdit& edit, const State& state,
                   const Plan& plan, Time now) {
  TRY(check_still_member(caller, state, job.spec.project));
  auto& request = job.spec.request;
  request.policy.priority = edit.priority.value_or(request.policy.priority);
  if (!edit.time_limit) return job;
  if (edit.adds_time && !request.policy.time_limit) {
    return fail(Code::invalid_state,
                "{} has no time limit to add to.\nTo give it one, leave the + out.",
                to_text(job.id));
  }
  const auto limit =
      *edit.time_limit + (edit.adds_time ? request.policy.time_limit.value_or(0s) : 0s);
  request.policy.time_limit = limit;
  TRY(check_request(request));
  if (!caller.administrator) TRY(check_time_allowed(request, state.projects.at(job.spec.project)));
  TRY(at_field("time", check_may_run_for(job, limit, plan, now)));
  return job;
}

}  // namespace tranche::control

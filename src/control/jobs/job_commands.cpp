#include "control/jobs/job_commands.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/jobs/admission.h"
#include "scheduler/reservations/window_bars.h"

namespace tranche::control {

namespace {

using namespace std::chrono_literals;

/// It would be ended for the window, or would keep it from being honoured.
Result<> check_clear_of_windows(const Job& before, const Job& after, const SchedulerInput& input) {
  if (before.granted() == nullptr) return {};
  const auto use = Room(input.cluster, input.conditions).use_of(*before.granted());
  const auto* closure = closure_on(use.node, use.cards, after, input);
  if (closure == nullptr || closure_on(use.node, use.cards, before, input) == closure) return {};
  return fail(Code::invalid_state,
              "{} would then still be running when what it is on is {}.\nAsk for less time.",
              to_text(before.id), to_text(closure->window));
}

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
  // One that went ahead by a guess is paused in time, whatever its limit.
  if (!attempt.backfill || attempt.backfill->expected_end) return {};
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

std::optional<Job> cancelled(const Caller& caller, Job job, bool with_grace, Time now,
                             bool has_hung_up) {
  const bool would_be_requeued = job.status.stop && job.status.stop->may_requeue();
  if (job.status.stop && with_grace && !would_be_requeued) return std::nullopt;
  const auto message = has_hung_up ? fmt::format(
                                         "it was cancelled when {}'s terminal was closed.\nUse "
                                         "--detach for a job that should go on without you.",
                                         caller.name)
                                   : fmt::format("it was cancelled by {}.", caller.name);
  if (job.status.attempt) {
    const auto kill_at = job.status.stop ? job.status.stop->kill_at : now + job.policy().grace;
    job.status.stop = {EndReason::cancelled, message, with_grace ? kill_at : now};
  } else {
    job.status.outcome = {EndReason::cancelled, message, std::nullopt, now};
  }
  return job;
}

Result<std::vector<Job>> held(const Caller& caller, std::vector<Job> jobs, Time now) {
  const auto id = to_text(jobs.front().id);
  // One that is on its way back to the queue is held once it is there.
  std::erase_if(jobs, [](const Job& job) {
    return job.is_instance_run() ||
           (job.status.attempt && !(job.status.stop && job.status.stop->may_requeue()));
  });
  if (jobs.empty()) {
    return fail(
        Code::invalid_state,
        "{0} has started, and only a queued job can be held.\nTo pause it: tranche suspend {0}",
        id);
  }
  for (auto& job : jobs) {
    const bool is_imposed = !is_owner(caller, job);
    if (job.status.hold && (job.status.hold->is_imposed || !is_imposed)) continue;
    job.status.hold = {caller.name, is_imposed};
    job.status.cleared_node.reset();
    job.note("held", fmt::format("by {}.", caller.name), now);
  }
  return jobs;
}

Result<std::vector<Job>> released(const Caller& caller, std::vector<Job> jobs, const State& state,
                                  Time now) {
  std::erase_if(jobs, [](const Job& job) { return !job.status.hold; });
  for (auto& job : jobs) {
    const auto hold = std::exchange(job.status.hold, std::nullopt).value_or(Hold{});
    if (hold.is_imposed && !manages(caller, state, job.spec.project)) {
      return fail(
          Code::permission_denied,
          "{} is held by {}.\nAsk them, or another manager of project \"{}\", to release it.",
          to_text(job.id), hold.by, job.spec.project);
    }
    job.note("released", fmt::format("by {}.", caller.name), now);
  }
  return jobs;
}

Result<std::vector<Job>> requeued(const Caller& caller, std::vector<Job> jobs, Time now) {
  const auto& first = jobs.front();
  if (!std::holds_alternative<Batch>(first.kind)) {
    return fail(Code::invalid_state, "{} was not submitted as a job.\nStart its {} again.",
                to_text(first.id), first.is_pod() ? "pod" : "instance");
  }
  const auto id = to_text(first.id);
  const auto* standing = first.status.attempt ? "is being ended" : "is queued already";
  std::erase_if(jobs, [](const Job& job) { return !job.status.attempt || job.status.stop; });
  if (jobs.empty())
    return fail(Code::invalid_state, "{0} {1}.\nSee why: tranche why {0}", id, standing);
  for (auto& job : jobs) {
    job.status.stop = {EndReason::requeued, fmt::format("it was requeued by {}.", caller.name),
                       now + job.policy().grace};
  }
  return jobs;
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

Result<Job> edited(const Caller& caller, Job job, const JobEdit& edit, const SchedulerInput& input,
                   const Plan& plan) {
  const auto& state = input.state;
  const auto before = job;
  TRY(check_still_member(caller, state, job.spec.project));
  auto& request = job.spec.request;
  request.policy.priority = edit.priority.value_or(request.policy.priority);
  if (auto* batch = get_if<Batch>(&job.kind); batch != nullptr && edit.begin)
    batch->begin = edit.begin;
  if (!edit.time_limit) return job;
  // Its owner could otherwise pass its project's limit on instances.
  if (job.is_instance_run()) TRY(check_administrator(caller, "change how long an instance runs"));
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
  TRY(at_field("time", check_may_run_for(job, limit, plan, input.now)));
  TRY(at_field("time", check_clear_of_windows(before, job, input)));
  return job;
}

}  // namespace tranche::control

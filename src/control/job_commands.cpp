#include "control/job_commands.h"

#include <algorithm>

#include "control/access.h"
#include "core/text.h"
#include "scheduler/options.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_name = 128;

Result<> check_request(const Request& request) {
  const auto refuse = [](const char* message) {
    return fail(Code::invalid_argument, "{}", message);
  };
  if (request.gpus == 0 && (request.gpu_memory || request.gpu_model)) {
    return refuse("--gpus 0 cannot go with --gpu-memory or --gpu-model.\nLeave one of them out.");
  }
  if (request.gpu_memory && *request.gpu_memory < mib(1)) {
    return refuse(
        "a share is at least 1 MiB.\nAsk for more: CUDA itself takes about 500 MiB of it.");
  }
  if (request.cpus && *request.cpus < MilliCpus{10}) {
    return refuse("a job needs at least 0.01 CPUs.\nAsk for more, or leave --cpus out.");
  }
  if (request.memory && *request.memory < least_job_memory) {
    return refuse(
        "a job needs at least 16 MiB of host memory.\nAsk for more, or leave --memory out.");
  }
  if (request.time_limit && *request.time_limit <= 0s) {
    return refuse("a time limit of zero leaves no time to run.\nFor no limit, leave --time out.");
  }
  if (request.grace > 1h) return refuse("the grace period is at most 1h.\nAsk for a shorter one.");
  return {};
}

Result<> check_texts(const Job& job) {
  if (job.name.size() > longest_name || printable(job.name) != job.name || parse_job_id(job.name)) {
    return fail(Code::invalid_argument,
                "a job's name has at most {} characters, none of them a control character, and "
                "does not read as an id.\nChoose another --name.",
                longest_name);
  }
  const auto has_nul = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  if (job.command.empty() || std::ranges::any_of(job.command, has_nul) || has_nul(job.directory) ||
      !job.directory.starts_with('/')) {
    return fail(Code::invalid_argument,
                "a job needs a command and an absolute directory, with no NUL in either.\nCorrect "
                "the request.");
  }
  return {};
}

Result<> check_against_others(const Job& job, const State& state) {
  int of_user = 0;
  for (const auto& [id, other] : state.jobs) {
    if (other.identity.uid == job.identity.uid) ++of_user;
    if (!job.context.empty() && other.context == job.context) {
      return fail(Code::invalid_argument, "{} has that context.\nMake one for each job.",
                  to_text(id));
    }
  }
  if (of_user < most_unfinished_jobs_of_a_user) return {};
  return fail(Code::quota_exceeded,
              "you have {} unfinished jobs, which is the most for one user.\nWait for some, or "
              "cancel some.",
              of_user);
}

}  // namespace

Result<UnixIdentity> identity_of(const Caller& caller, const Node& node) {
  if (caller.local && node.only_uid && node.only_uid != caller.local->uid) {
    return fail(Code::permission_denied,
                "this server was started by uid {}, and runs jobs for that user alone.\nTo share "
                "the GPUs, serve as root.",
                *node.only_uid);
  }
  if (caller.local) return *caller.local;
  return fail(
      Code::permission_denied,
      "this token is not tied to a user of the server, so it has nobody to run a job "
      "as.\nAsk an administrator for a token for your account there; root cannot have one.");
}

Result<Job> submit(const Caller& caller, Submission submission, const State& state,
                   const Node& node, const Conditions& conditions, Time now) {
  auto job = std::move(submission.job);
  job.id = JobId{static_cast<std::int64_t>(state.last_job) + 1};
  job.identity = TRY(identity_of(caller, node));
  job.user = caller.name;
  job.project = submission.project.value_or(first_project_of(caller, state));
  job.submitted_at = now;
  TRY(project_for(caller, state, job.project));
  TRY(check_request(job.request));
  TRY(check_texts(job));
  TRY(check_against_others(job, state));
  // The driver, and so the guard, reports whole MiB.
  if (auto& share = job.request.gpu_memory) share = mib(in_mib(*share));
  TRY(options_for(job, state, node));
  if (job.request.gpu_memory && conditions.shares_refused)
    return Failure(*conditions.shares_refused);

  if (submission.may_wait) return job;
  const auto waits = schedule(state, node, conditions, &job).waits;
  const auto wait = waits.find(job.id);
  if (wait == waits.end()) return job;
  const auto why = explain(job, wait->second.cause);
  return fail(why.code, "{}\nWait for its turn (drop --no-wait), or {}", why.what, why.next_step);
}

Result<std::optional<Job>> cancel(const Caller& caller, Job job, bool with_grace, Time now) {
  TRY(check_owns(caller, job, "cancel"));
  if (job.outcome || (job.stop && with_grace)) return std::nullopt;
  const auto message = fmt::format("it was cancelled by {}.", caller.name);
  if (job.attempt) {
    job.stop = {EndReason::cancelled, message, with_grace ? now + job.request.grace : now};
  } else {
    job.outcome = {EndReason::cancelled, message, std::nullopt, now};
  }
  return job;
}

Standing standing_of(const Job& job, const Plan& plan) {
  const auto id = to_text(job.id);
  if (const auto& outcome = job.outcome) {
    return {std::string(name_in(end_reason_names, outcome->reason)),
            outcome->message.empty()
                ? fmt::format("{} exited with status {}.", id, outcome->exit_code.value_or(0))
                : fmt::format("{} has ended: {}", id, outcome->message)};
  }
  if (job.stop) return {"stopping", fmt::format("{} is being ended: {}", id, job.stop->message)};
  if (job.attempt) return {"running", fmt::format("{} is running.", id)};
  const auto wait = plan.waits.find(job.id);
  if (wait == plan.waits.end()) {
    return {std::string(name_of(Code::unavailable)),
            fmt::format("{} has room, and waits for the server to record its start.\nSee what is "
                        "wrong: tranche doctor",
                        id)};
  }
  const auto why = explain(job, wait->second.cause);
  return {std::string(name_of(why.code)),
          fmt::format("{} is number {} in the queue: {}\nWait, or {}", id, wait->second.position,
                      why.what, why.next_step),
          wait->second.position};
}

}  // namespace tranche::control

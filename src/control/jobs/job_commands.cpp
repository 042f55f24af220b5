#include "control/jobs/job_commands.h"

#include <algorithm>
#include <utility>

#include "control/auth/access.h"
#include "control/instances/container_specs.h"
#include "core/text.h"
#include "scheduler/placement/shape.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_name = 128;
constexpr std::size_t longest_path = 4096;
/// Of what each task has its own copy of.
constexpr Bytes largest_array = mib(32);
constexpr Bytes most_commands_of_a_user = mib(32);

JobId after(JobId id, std::int64_t steps) {
  return JobId{static_cast<std::int64_t>(id) + steps};
}

Result<> check_request(const Request& request) {
  const auto refuse = [](const char* message) {
    return fail(Code::invalid_argument, "{}", message);
  };
  if (request.resources.gpus == 0 &&
      (request.resources.gpu_memory || request.placement.gpu_model)) {
    return refuse("--gpus 0 cannot go with --gpu-memory or --gpu-model.\nLeave one of them out.");
  }
  if (request.resources.mig && (request.resources.gpus != 1 || request.resources.gpu_memory)) {
    return refuse(
        "--mig asks for one partition, of that profile's size.\nLeave out --gpus and "
        "--gpu-memory.");
  }
  if (request.resources.gpu_memory && *request.resources.gpu_memory < mib(1)) {
    return refuse(
        "a share is at least 1 MiB.\nAsk for more: CUDA itself takes about 500 MiB of it.");
  }
  if (request.resources.cpus && *request.resources.cpus < MilliCpus{10}) {
    return refuse("a job needs at least 0.01 CPUs.\nAsk for more, or leave --cpus out.");
  }
  if (request.resources.memory && *request.resources.memory < least_job_memory) {
    return refuse(
        "a job needs at least 16 MiB of host memory.\nAsk for more, or leave --memory out.");
  }
  if (request.policy.time_limit && *request.policy.time_limit <= 0s) {
    return refuse("a time limit of zero leaves no time to run.\nFor no limit, leave --time out.");
  }
  if (request.policy.grace > 1h)
    return refuse("the grace period is at most 1h.\nAsk for a shorter one.");
  return {};
}

/// With no size, a share has the part of the memory that it has of the time.
Result<Request> with_compute(Request request, const NodeIndex& cluster) {
  if (!request.resources.gpu_compute && !request.resources.strict_compute) return request;
  if (request.resources.gpus == 0 || request.resources.mig) {
    return fail(Code::invalid_argument,
                "--gpu-compute and --strict-compute are for a share.\nLeave out {}.",
                request.resources.mig ? "--mig: a partition has compute of its own" : "--gpus 0");
  }
  if (request.resources.strict_compute && request.resources.gpus > 1) {
    return fail(Code::invalid_argument,
                "a share on several cards is never frozen, so its time cannot be capped.\nLeave "
                "--strict-compute out, or ask for one card.");
  }
  if (request.resources.gpu_memory) return request;
  if (!request.resources.gpu_compute) {
    return fail(Code::invalid_argument,
                "--strict-compute caps a share's time, and this asks for whole cards.\nAdd "
                "--gpu-compute or --gpu-memory.");
  }
  Shapes shapes(cluster);
  const auto smallest =
      TRY(shapes.of({.resources = {.gpus = request.resources.gpus, .gpu_memory = mib(1)},
                     .placement = {.gpu_model = request.placement.gpu_model}}));
  const auto& kind = cluster.kinds()[smallest.options.front().kind];
  // The least of a partition, whose compute then decides its size.
  request.resources.gpu_memory =
      kind.mig ? mib(1) : kind.usable_memory * *request.resources.gpu_compute / 100;
  return request;
}

Result<> check_texts(const Job& job) {
  if (job.spec.name.size() > longest_name || printable(job.spec.name) != job.spec.name ||
      parse_job_id(job.spec.name) ||
      parse_array_id(job.spec.name.substr(0, job.spec.name.find('_')))) {
    return fail(Code::invalid_argument,
                "a job's name has at most {} characters, none of them a control character, and "
                "does not read as an id.\nChoose another --name.",
                longest_name);
  }
  const auto has_nul = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  if (std::ranges::any_of(job.spec.command.words(), has_nul) || has_nul(job.spec.directory)) {
    return fail(Code::invalid_argument,
                "a job's command and directory have no NUL in them.\nCorrect the request.");
  }
  if (!job.spec.directory.starts_with('/')) {
    return fail(Code::invalid_argument,
                "\"{}\" is no absolute folder.\nWrite it in full, starting with a slash.",
                printable(job.spec.directory.substr(0, longest_name)));
  }
  if (has_nul(job.batch().output) || job.batch().output.size() > longest_path) {
    return fail(Code::invalid_argument,
                "a file's name has at most {} bytes, and no NUL.\nChoose another --output.",
                longest_path);
  }
  return {};
}

Result<> check_has_a_command(const Job& job) {
  if (!job.spec.container || !job.spec.container->uses_entrypoint) {
    if (!job.spec.command.empty()) return {};
    return fail(Code::invalid_argument, "a job needs a command.\nGive one, or name an --image.");
  }
  const auto& image = job.spec.container->image;
  if (!image) {
    return fail(Code::invalid_argument,
                "only an image has an entry point.\nName an --image, or leave --entrypoint out.");
  }
  // Only a cluster's nodes have seen it.
  if (image->digest.empty()) return {};
  if (!image->startup) {
    return fail(Code::invalid_state,
                "the entry point of {0} was not recorded when it was pulled.\nPull it again: "
                "tranche image pull {0}",
                image->reference);
  }
  if (!job.spec.command.empty() || !job.entrypoint().empty()) return {};
  return fail(Code::invalid_argument, "{} has no ENTRYPOINT and no CMD.\nGive a command after --.",
              image->reference);
}

Result<> check_time_allowed(const Request& request, const Project& project) {
  if (!project.max_time || request.policy.time_limit <= project.max_time) return {};
  return fail(Code::quota_exceeded,
              "a job of project \"{0}\" may run for {1}, and this asks for {2}.\nAsk for --time "
              "{1} or less.",
              project.name, to_text(*project.max_time),
              to_text(request.policy.time_limit.value_or(0s)));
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

Result<std::vector<Job>> tasks_of(Job job, const ArraySpec& spec) {
  if (job.batch().attached) {
    return fail(Code::invalid_argument,
                "an array's tasks cannot be attached to.\nLeave `attached` out.");
  }
  auto bytes = job.spec.directory.size() + job.batch().output.size() +
               job.batch().after.size() * sizeof(Dependency);
  if (job.spec.container && job.spec.container->image) {
    bytes += join(job.spec.container->image->layers, "").size() +
             join(job.spec.container->image->environment, "").size();
  }
  if (std::cmp_greater(bytes * spec.indexes.size(), largest_array.count)) {
    return fail(Code::too_large,
                "the tasks' folders, dependencies and images' settings come to over {}.\nSubmit "
                "fewer tasks at a time.",
                to_text(largest_array));
  }
  const JobRange array{job.id, after(job.id, std::ssize(spec.indexes) - 1)};
  std::vector<Job> tasks;
  tasks.reserve(spec.indexes.size());
  for (const auto index : spec.indexes) {
    get<Batch>(job.kind).task = {array, index, spec.most_at_once};
    tasks.push_back(job);
    job.id = after(job.id, 1);
  }
  return tasks;
}

Result<> check_need_not_wait(const Job& job, const SchedulerInput& input) {
  const auto why = prospect_of(job, input).wait;
  if (!why) return {};
  return fail(why->code, "{}\nWait for its turn (drop --no-wait), or {}", why->what,
              why->next_step);
}

Result<> check_commands_fit(const Job& job, const State& state) {
  // The limit on jobs bounds the short ones.
  if (!job.spec.command.cut_short().is_cut()) return {};
  auto bytes = job.spec.command.bytes();
  for (const void* last = nullptr; const auto& [id, other] : state.jobs) {
    const auto* words = &other.spec.command.words();
    if (other.spec.identity.uid == job.spec.identity.uid && std::exchange(last, words) != words)
      bytes += other.spec.command.bytes();
  }
  if (std::cmp_less_equal(bytes, most_commands_of_a_user.count)) return {};
  return fail(Code::too_large,
              "the commands of your unfinished jobs would come to over {}.\nPut the command in a "
              "script, or use --array.",
              to_text(most_commands_of_a_user));
}

Result<> check_against_others(const Job& job, std::size_t count, const State& state) {
  if (job.spec.context.empty() && state.jobs.size() + count <= most_unfinished_jobs_of_a_user)
    return {};
  std::size_t of_user = 0;
  for (const auto& [id, other] : state.jobs) {
    if (other.spec.identity.uid == job.spec.identity.uid) ++of_user;
    if (!job.spec.context.empty() && other.spec.context == job.spec.context) {
      return fail(Code::invalid_argument, "{} has that context.\nMake one for each job.",
                  to_text(id));
    }
  }
  if (of_user + count <= most_unfinished_jobs_of_a_user) return {};
  return fail(Code::quota_exceeded,
              "you have {} unfinished jobs, and {} more would pass the {} that one user may "
              "have.\nWait for some, or cancel some.",
              of_user, count, most_unfinished_jobs_of_a_user);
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
  return fail(Code::permission_denied,
              "this token is not tied to a user of the server, so it has nobody to run a sandbox "
              "as.\nName an --image, or ask an administrator for a token for your account there; "
              "root cannot have one.");
}

Result<std::vector<Job>> submit(const Caller& caller, Submission submission,
                                const SchedulerInput& input) {
  const auto& state = input.state;
  auto job = std::move(submission.job);
  job.id = after(state.last_job, 1);
  const auto& node = input.cluster.nodes().front();
  if (job.is_vm()) {
    return fail(Code::invalid_argument,
                "that image is a VM's, and a job runs in a container.\nMake an instance of it, or "
                "name a container's image with its tag.");
  }
  if (!job.spec.container || !job.spec.container->image)
    job.spec.identity = TRY(identity_of(caller, node));
  job.spec.user = caller.name;
  job.spec.project = submission.project.value_or(first_project_of(caller, state));
  job.spec.submitted_at = input.now;
  const auto& project = *TRY(project_to_work_in(caller, state, job.spec.project));
  auto& request = job.spec.request;
  if (!request.policy.time_limit)
    request.policy.time_limit = project.default_time ? project.default_time : project.max_time;
  request = TRY(with_compute(request, input.cluster));
  TRY(check_request(request));
  TRY(check_time_allowed(request, project));
  TRY(check_has_a_command(job));
  TRY(check_texts(job));
  TRY(check_commands_fit(job, state));
  if (node.is_cluster && !job.batch().output.empty())
    return only_on_one_server("--output", "Redirect it in the command, or use: tranche logs");
  TRY(check_against_others(job, submission.array ? submission.array->indexes.size() : 1, state));
  // The driver, and so the guard, reports whole MiB.
  if (auto& share = request.resources.gpu_memory) share = mib(in_mib(*share));
  if (job.spec.container) {
    TRY(check_container(*job.spec.container, node));
    TRY(check_disk_fits(job.spec.container->disk, project, input.conditions));
    if (request.resources.gpu_memory) TRY(check_can_hold_a_share(*job.spec.container));
  }
  TRY(check_could_run(job, input));

  auto jobs = submission.array ? TRY(tasks_of(job, *submission.array)) : std::vector{job};
  if (!submission.may_wait) TRY(check_need_not_wait(jobs.front(), input));
  return jobs;
}

Prospect prospect_of(const Job& job, const SchedulerInput& input) {
  const auto plan = schedule(input, {&job, 1});
  const auto* wait = plan.wait_of(job.id);
  if (wait == nullptr) return {};
  const auto evictions = std::ranges::count(plan.evictions, job.id, &Eviction::for_job);
  if (evictions > 0) return {.evictions = evictions};
  return {explain(job, *wait, input.now)};
}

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
  TRY(check_may_run_for(job, limit, plan, now));
  return job;
}

}  // namespace tranche::control

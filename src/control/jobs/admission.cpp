
#include "control/jobs/admission.h"

#include <algorithm>
#include <utility>

#include "control/auth/access.h"
#include "control/fleet/needs.h"
#include "control/instances/container_specs.h"
#include "control/jobs/destinations.h"
#include "control/jobs/isolation.h"
#include "control/jobs/job_lookup.h"
#include "control/jobs/parts.h"
#include "core/text.h"
#include "scheduler/placement/shape.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_name = 128;
constexpr std::size_t longest_path = 4096;
constexpr int most_retries = 100;
/// Of what each task has its own copy of.
constexpr Bytes largest_array = mib(32);
constexpr Bytes most_commands_of_a_user = mib(32);

JobId after(JobId id, std::int64_t steps) {
  return JobId{static_cast<std::int64_t>(id) + steps};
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
  if (characters_in(job.spec.name) > longest_name || printable(job.spec.name) != job.spec.name ||
      parse_job_id(job.spec.name) ||
      parse_array_id(job.spec.name.substr(0, job.spec.name.find('_')))) {
    return fail_at("name",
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
    return fail_at("directory",
                   "\"{}\" is no absolute folder.\nWrite it in full, starting with a slash.",
                   printable(shortened(job.spec.directory, longest_name, "...")));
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
    return fail_at("command", "a job needs a command.\nGive one, or name an --image.");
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
  return fail_at("command", "{} has no ENTRYPOINT and no CMD.\nGive a command after --.",
                 image->reference);
}

Result<std::vector<Job>> tasks_of(Job job, const ArraySpec& spec) {
  if (job.batch().has_a_caller()) {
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

/// A model that exists, though not here, is the scheduler's to refuse.
Result<> check_model_exists(const Request& request, const Catalog& catalog, const Node& node) {
  const auto models = request.placement.gpu_model.value_or("");
  for (const auto model : split(models, ',')) {
    if (catalog.find(model) != nullptr || std::ranges::count(node.models(), model) > 0) continue;
    return fail(Code::invalid_argument,
                "\"{}\" is no known model.\nChoose one of this server's: {}.", model,
                join(node.models(), ", "));
  }
  return {};
}

/// A job takes whichever cards are free, so it is sure of linked ones only if all are.
bool all_are_linked(const Node& node, const std::string& model) {
  for (const auto& card : node.cards) {
    for (std::size_t other = 0; other < node.cards.size() && card.model == model; ++other) {
      if (node.cards[other].model == model &&
          (card.links.empty() || card.links[other] > Link::nvlink))
        return false;
    }
  }
  return true;
}

Result<std::vector<Dependency>> dependencies_of(const Submission& submission, const Caller& caller,
                                                const Snapshot& snapshot) {
  // Each is read from the store, while other callers wait.
  constexpr std::int64_t most_jobs = 30'000;
  std::int64_t jobs = 0;
  std::vector<Dependency> dependencies;
  for (const auto& [id, must_succeed] : submission.after) {
    jobs += dependencies.emplace_back(TRY(dependency_on(snapshot, caller, id, must_succeed)))
                .jobs.size();
    if (jobs <= most_jobs) continue;
    return fail(Code::too_large, "a job may come after at most {} others.\nName fewer arrays.",
                most_jobs);
  }
  return dependencies;
}

Result<> check_nodes(const Job& job, bool is_array, const Node& node) {
  if (job.nodes() < 1 || job.nodes() > most_nodes_of_a_job)
    return fail_at("nodes", "a job runs on 1 to {} nodes.\nCorrect --nodes.", most_nodes_of_a_job);
  if (job.nodes() == 1) return {};
  if (!node.can(Capability::multi_node)) {
    return at_field("nodes", fail(Code::insufficient_capacity,
                                  "this asks for {} nodes, and this is one server.\nAsk for "
                                  "--nodes 1, with all the cards that it needs in --gpus.",
                                  job.nodes()));
  }
  if (!is_array && !job.batch().has_a_caller()) return {};
  return fail_at("nodes", "a job on several nodes cannot be {}.\nLeave one of the two out.",
                 is_array ? "an array" : "attached to");
}

Result<> check_may_have_output(const Job& job, const Caller& caller) {
  if (job.batch().output.empty() || caller.local) return {};
  return fail(Code::permission_denied,
              "--output is a file on the server, and you have no account there.\nLeave it out, "
              "and use: tranche logs");
}

}  // namespace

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

Result<> check_request(const Request& request) {
  if (request.resources.gpus == 0 &&
      (request.resources.gpu_memory || request.placement.gpu_model)) {
    return fail_at("gpus",
                   "--gpus 0 cannot go with --gpu-memory or --gpu-model.\nLeave one of them out.");
  }
  if (request.resources.mig && (request.resources.gpus != 1 || request.resources.gpu_memory)) {
    return fail_at("mig",
                   "--mig asks for one partition, of that profile's size.\nLeave out --gpus and "
                   "--gpu-memory.");
  }
  if (request.resources.gpu_memory && *request.resources.gpu_memory < mib(1)) {
    return fail_at(
        "gpu_memory",
        "a share is at least 1 MiB.\nAsk for more: CUDA itself takes about 500 MiB of it.");
  }
  if (request.resources.cpus && *request.resources.cpus < MilliCpus{10}) {
    return fail_at("cpus", "a job needs at least 0.01 CPUs.\nAsk for more, or leave --cpus out.");
  }
  if (request.resources.memory && *request.resources.memory < least_job_memory) {
    return fail_at(
        "memory",
        "a job needs at least 16 MiB of host memory.\nAsk for more, or leave --memory out.");
  }
  if (request.policy.time_limit && *request.policy.time_limit <= 0s) {
    return fail_at("time",
                   "a time limit of zero leaves no time to run.\nFor no limit, leave --time out.");
  }
  if (request.policy.retries > most_retries)
    return fail_at("retries", "a job is retried at most {} times.\nAsk for fewer.", most_retries);
  if (request.policy.grace > 1h)
    return fail_at("grace", "the grace period is at most 1h.\nAsk for a shorter one.");
  return {};
}

Result<> check_time_allowed(const Request& request, const Project& project) {
  if (!project.max_time || request.policy.time_limit <= project.max_time) return {};
  return at_field(
      "time",
      fail(Code::quota_exceeded,
           "a job of project \"{0}\" may run for {1}, and this asks for {2}.\nAsk for --time "
           "{1} or less.",
           project.name, to_text(*project.max_time),
           to_text(request.policy.time_limit.value_or(0s))));
}

Result<Request> with_size(Request request, const Size& size, std::span<const Node> nodes) {
  const auto is_linked = [&](const Node& node) { return all_are_linked(node, size.gpu.model); };
  if (size.gpu.vgpu && !size.gpu.memory) {
    return fail(
        Code::invalid_argument,
        "size {0} has a vGPU, which only a VM can use.\nMake one: tranche instance create NAME "
        "--size {0} --image IMAGE",
        size.name);
  }
  if (size.local_disks > 0 || (size.needs_nvlink && !std::ranges::all_of(nodes, is_linked))) {
    return fail(Code::invalid_argument,
                "only an instance is sure to get the {1} of size {0}.\nMake one: tranche instance "
                "create NAME --size {0}",
                size.name, size.local_disks > 0 ? "local disks" : "linked cards");
  }
  // With more of the card's time, it is no longer what the size's price is for.
  if (!request.resources.gpu_compute) request.resources.size = size.name;
  request.resources.gpus = size.gpus;
  request.resources.cpus = cpus(size.vcpus);
  request.resources.memory = size.memory;
  if (size.gpus > 0)
    std::tie(request.placement.gpu_model, request.resources.gpu_memory, request.resources.mig) =
        std::tie(size.gpu.model, size.gpu.memory, size.gpu.mig);
  return request;
}

bool may_run(const Caller& caller, const std::optional<std::string>& project, const Size& size,
             std::span<const Node> nodes, const SchedulerInput& input) {
  Job job{after(input.state.last_job, 1), {}, {}, Batch{}};
  job.spec.user = caller.name;
  job.spec.project = project.value_or(first_project_of(caller, input.state));
  const auto request = with_size({}, size, nodes);
  if (!request || !project_to_work_in(caller, input.state, job.spec.project)) return false;
  job.spec.request = *request;
  return check_could_run(job, input).has_value();
}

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
  Job job{after(state.last_job, 1), std::move(submission.spec), {}, std::move(submission.batch)};
  const auto& node = input.cluster.whole();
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
  TRY(check_node_can(needs_of(job), node));
  TRY(check_may_have_output(job, caller));
  TRY(check_nodes(job, submission.array.has_value(), node));
  if (!node.can(Capability::pause) || job.nodes() > 1) request.policy.may_pause = false;
  TRY(check_against_others(
      job,
      submission.array ? submission.array->indexes.size() : static_cast<std::size_t>(job.nodes()),
      state));
  // The driver, and so the guard, reports whole MiB.
  if (auto& share = request.resources.gpu_memory) share = mib(in_mib(*share));
  if (job.spec.container) {
    TRY(check_container(*job.spec.container, node));
    TRY(check_disk_fits(job.spec.container->disk, project, input.conditions));
    if (request.resources.gpu_memory) TRY(check_can_hold_a_share(*job.spec.container));
  }
  TRY(check_could_run(job, input));

  auto jobs = submission.array ? TRY(tasks_of(job, *submission.array)) : parts_of(job);
  if (!submission.may_wait) TRY(check_need_not_wait(jobs.front(), input));
  return jobs;
}

Result<std::vector<Change>> admit(const Caller& caller, Submission submission,
                                  const Catalog& catalog, const Snapshot& snapshot, Time now) {
  auto& spec = submission.spec;
  TRY(check_model_exists(spec.request, catalog, snapshot.node()));
  TRY(check_cap_would_hold(spec.request, snapshot.node(), snapshot.sample(), snapshot.settings()));
  submission.batch.after = TRY(dependencies_of(submission, caller, snapshot));
  auto& notify = submission.batch.notify;
  notify = TRY(subscription_for(caller, submission.notify, notify.to, snapshot.state(),
                                snapshot.settings().destinations));
  std::vector<Change> changes;
  if (auto& container = spec.container) {
    Draft draft(snapshot.scheduler_input(now));
    const auto owner = TRY(owner_for(caller, draft));
    spec.identity = owner.identity;
    container->first_id = owner.first_id;
    container->stands_in = container->image && owner.needs_stand_in();
    changes = draft.changes();
  }
  auto jobs = TRY(submit(caller, std::move(submission), snapshot.scheduler_input(now)));
  changes.insert(changes.begin(), std::move_iterator(jobs.begin()), std::move_iterator(jobs.end()));
  return changes;
}

Prospect prospect_of(const Job& job, const SchedulerInput& input) {
  const auto plan = schedule(input, parts_of(job));
  const auto* wait = plan.wait_of(job.id);
  if (wait == nullptr) return {};
  const auto evictions = std::ranges::count_if(
      plan.evictions, [&](const Eviction& it) { return job.parts().contains(it.for_job); });
  if (evictions > 0) return {.evictions = evictions};
  return {explain(job, *wait, input.now)};
}

}  // namespace tranche::control

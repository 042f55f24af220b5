#include "control/instances/instance_life.h"

#include <algorithm>

#include "control/instances/gpu_commands.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/resize.h"
#include "control/instances/vms.h"
#include "control/jobs/job_commands.h"
#include "scheduler/reservations/immediate_grants.h"
#include "scheduler/reservations/window_bars.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// As long as Outscale's clients may expect to find one.
constexpr Duration terminated_lingers = 1h;
constexpr Duration between_erasures = 30s;
constexpr Duration shortest_sound_run = 10s;

void enter(Draft& draft, Instance instance, InstanceState state) {
  instance.state = state;
  instance.changed_at = draft.now();
  draft.record(std::move(instance));
}

Result<> check_ports_unpublished(const Instance& instance, const State& state) {
  for (const auto& [id, other] : state.instances) {
    if (!other.run) continue;
    for (const auto& published : instance.container.ports) {
      if (std::ranges::count(other.container.ports, published.host_port,
                             &PublishedPort::host_port) == 0)
        continue;
      return fail(Code::invalid_state,
                  "another instance has published the host's port {}.\nGive `tranche instance "
                  "create` or `set` another: --publish {}",
                  published.host_port, published.as_typed_with("HOST_PORT"));
    }
  }
  return {};
}

/// Only now do the promises that were made of its GPUs come true.
void come_to_rest(Draft& draft, Instance instance) {
  for (auto& gpu : draft.state().gpus_of(instance)) {
    if (gpu.state == GpuState::detaching) draft.record(unlinked(gpu));
    if (gpu.state != GpuState::attaching) continue;
    gpu.state = GpuState::attached;
    draft.record(gpu);
  }
  for (const auto& gpu :
       instance.gives_up_gpus ? draft.state().gpus_of(instance) : std::vector<FlexibleGpu>())
    gpu.delete_with_instance ? draft.record(ReleasedGpu{gpu.id}) : draft.record(unlinked(gpu));
  instance.next_action = NextAction::stop;
  instance.next_size.reset();
  enter(draft, std::move(instance), InstanceState::stopped);
}

void terminate(Draft& draft, Instance instance) {
  for (const auto& gpu : draft.state().gpus_of(instance)) {
    gpu.delete_with_instance ? draft.record(ReleasedGpu{gpu.id}) : draft.record(unlinked(gpu));
  }
  const bool has_disks = instance.has_disks();
  if (has_disks) instance.disk_task = DiskTask{DiskTask::Kind::erase};
  enter(draft, std::move(instance),
        has_disks ? InstanceState::stopping : InstanceState::terminated);
}

/// Keeps what `step` does to the draft only if it succeeds. Otherwise the instance says why.
template <typename Step>
bool try_step(Draft& draft, const std::string& id, Step step) {
  auto trial = draft;
  auto instance = draft.state().instances.at(id);
  const Result<> done = step(trial, instance);
  if (done) {
    draft = std::move(trial);
  } else if (!instance.trouble || instance.trouble->message != done.error().message) {
    instance.trouble = done.error();
    draft.record(std::move(instance));
  }
  return done.has_value();
}

void take_next_action(Draft& draft, const Instance& instance) {
  const auto& id = instance.id;
  if (instance.next_action == NextAction::terminate) {
    terminate(draft, instance);
    return;
  }
  if (instance.next_action == NextAction::reboot) {
    draft.record(instance);
    if (!try_step(draft, id, begin_run)) come_to_rest(draft, draft.state().instances.at(id));
    return;
  }
  come_to_rest(draft, instance);
  if (const auto& size = instance.next_size) {
    // If the new size has been taken meanwhile, it starts again on its old one.
    const bool resized =
        try_step(draft, id, [&](Draft& trial, const Instance& stopped) -> Result<> {
          TRY(apply_size(trial, starting(stopped), *size));
          return begin_run(trial, trial.state().instances.at(id));
        });
    if (resized) return;
  }
  if (instance.next_action == NextAction::restart) try_step(draft, id, begin_run);
}

bool has_removed_owner_of(const Instance& instance, const State& state) {
  return state.has_removed_owner_of(
      {.id = instance.last_run.value_or(JobId{}),
       .spec = {
           .project = instance.project, .user = instance.user, .identity = instance.identity}});
}

void give_cards_back(Draft& draft, const Instance& instance) {
  for (auto& gpu : draft.state().gpus_of(instance)) {
    if (!std::exchange(gpu.card, {}).empty()) draft.record(gpu);
  }
}

void after_run(Draft& draft, Instance instance, const Job& job) {
  const auto outcome = job.status.outcome.value_or(Outcome{});
  give_cards_back(draft, instance);
  instance.run.reset();
  // Under a time limit, one that is merely stopped would keep them for ever.
  const bool is_stopped =
      job.status.stop && instance.next_action == NextAction::stop && !instance.next_size;
  if (outcome.reason == EndReason::time_limit || (is_stopped && job.policy().time_limit) ||
      job.leaves_at())
    instance.gives_up_gpus = true;
  // Whatever ended it, it does not start again.
  if (draft.state().has_removed_owner_of(job) && !instance.is_deleted()) {
    come_to_rest(draft, std::move(instance));
    return;
  }
  if (instance.is_vm() && !job.status.stop && outcome.reason == EndReason::exited &&
      outcome.exit_code == 0) {
    // Its guest has powered off.
    const auto next = instance.vm.on_power_off.value_or(instance.vm.on_stop);
    const bool is_kept = next == NextAction::terminate && instance.is_protected;
    instance.next_action = is_kept ? NextAction::stop : next;
    instance.trouble.reset();
    take_next_action(draft, instance);
    return;
  }
  const bool was_asked = job.status.stop || outcome.reason == EndReason::cancelled;
  if (!was_asked && outcome.reason != EndReason::start_failed) {
    // The machine restarted, most likely. Only two short runs in a row suggest anything else.
    const bool was_short = draft.now() - job.spec.submitted_at < shortest_sound_run;
    const bool gives_up = was_short && instance.trouble;
    instance.trouble.reset();
    if (was_short) {
      instance.trouble = {Code::unavailable,
                          fmt::format("it ended by itself within {} of its start.\nSee what its "
                                      "command did: tranche instance logs {}",
                                      to_text(shortest_sound_run), instance.name)};
    }
    if (gives_up) {
      come_to_rest(draft, std::move(instance));
      return;
    }
    // It stays pending until there is a place for it.
    enter(draft, instance, InstanceState::pending);
    try_step(draft, instance.id, begin_run);
    return;
  }
  if (outcome.reason != EndReason::cancelled && !instance.lacks_disks) {
    instance.trouble = {Code::unavailable,
                        outcome.message.empty()
                            ? "it ended as it started.\nSee what is wrong: tranche doctor"
                            : outcome.message};
  }
  take_next_action(draft, instance);
}

void after_disk_task(Draft& draft, Instance instance, const DiskTask& disk_task,
                     const Result<>& done) {
  instance.disk_task.reset();
  instance.trouble = done ? std::nullopt : std::optional(done.error());
  if (disk_task.kind == DiskTask::Kind::erase && done) {
    instance.container.local_disks.clear();
    instance.container.local_disks_node.clear();
    instance.snapshots.clear();
    enter(draft, std::move(instance), InstanceState::terminated);
    return;
  }
  if (disk_task.kind == DiskTask::Kind::erase) {
    // Its local disks stay its own until they are clean.
    instance.disk_task = DiskTask{.not_before = draft.now() + between_erasures};
  } else if (done && disk_task.kind == DiskTask::Kind::save) {
    instance.snapshots[disk_task.snapshot] = {instance.container.disk, draft.now()};
  } else if (done && disk_task.kind == DiskTask::Kind::discard) {
    instance.snapshots.erase(disk_task.snapshot);
  } else if (done) {
    instance.container.disk = disk_task.disk;
  }
  draft.record(std::move(instance));
}

bool waits_for_a_refused_share(const Job& job, const SchedulerInput& input) {
  return !job.status.attempt && job.resources().gpu_memory && input.conditions.shares_refused;
}

}  // namespace

Instance starting(Instance instance) {
  instance.state = InstanceState::pending;
  return instance;
}

Result<> begin_run(Draft& draft, Instance instance) {
  TRY(check_has_its_disks(instance));
  // On a cluster each instance has an address of its own.
  if (!draft.node().can(Capability::multi_node))
    TRY(check_ports_unpublished(instance, draft.state()));
  draft.record(starting(instance));
  if (instance.gives_up_gpus) instance.gpus_since.reset();
  if (std::exchange(instance.gives_up_gpus, false) && draft.state().gpus_of(instance).empty())
    TRY(add_gpus_of_size(draft, instance, false));
  auto gpus = draft.state().gpus_of(instance);
  std::erase_if(gpus, [](const FlexibleGpu& gpu) { return gpu.state == GpuState::attaching; });
  const auto claim = TRY(claim_for(instance, gpus, draft.scheduler_input()));

  auto request = gpus.empty() ? Request{.resources = {.gpus = 0},
                                        .policy = {.preemptible = false, .requeue = false}}
                              : gpus.front().request(static_cast<int>(gpus.size()));
  const auto since = std::exchange(instance.gpus_since, std::nullopt).value_or(draft.now());
  if (const auto limit = draft.state().projects.at(instance.project).max_instance_time;
      limit && !gpus.empty()) {
    instance.gpus_since = since;
    request.policy.time_limit =
        std::max<Duration>(since + *limit - draft.now(), std::chrono::seconds(1));
  }
  request.resources.cpus = claim.cpus;
  request.resources.memory = claim.memory;
  if (instance.is_vm()) request.policy.grace = draft.node().hypervisor.shutdown_time;
  auto leaves_at = next_reserved(claim, instance.project, draft.scheduler_input());
  if (leaves_at) *leaves_at -= request.policy.grace;
  auto container = instance.container;
  container.network_function = TRY(free_network_function(instance, draft));
  const JobId run{static_cast<std::int64_t>(draft.state().last_job) + 1};
  draft.record(Job{.id = run,
                   .spec = {.project = instance.project,
                            .user = instance.user,
                            .identity = instance.identity,
                            .command = instance.command,
                            .directory = instance.home,
                            .home = instance.home,
                            .context = instance.context,
                            .request = request,
                            .submitted_at = draft.now(),
                            .container = std::move(container)},
                   .kind = InstanceRun{claim, leaves_at}});
  for (auto slice = claim.slices.begin(); auto& gpu : gpus) {
    gpu.card = (slice++)->card;
    draft.record(gpu);
  }
  instance.run = instance.last_run = run;
  instance.next_action = NextAction::stop;
  enter(draft, std::move(instance), InstanceState::pending);
  return {};
}

void end_run(Draft& draft, Instance instance, NextAction next_action, const Caller& caller,
             bool at_once) {
  instance.next_action = next_action;
  instance.trouble.reset();
  if (next_action != NextAction::restart) instance.next_size.reset();
  if (!instance.run) {
    take_next_action(draft, instance);
    return;
  }
  const auto& run = draft.state().jobs.at(*instance.run);
  if (auto told = cancelled(caller, run, !at_once, draft.now()); told && !run.status.outcome)
    draft.record(std::move(*told));
  if (const auto told = draft.state().jobs.at(*instance.run); told.status.outcome) {
    // It never began. At once, or the next command would find its cards neither held nor reserved.
    after_run(draft, std::move(instance), told);
    return;
  }
  enter(draft, std::move(instance),
        next_action == NextAction::reboot ? InstanceState::pending : InstanceState::stopping);
}

Result<> rehearse_next_action(const Draft& draft, const std::string& id) {
  auto trial = draft;
  const auto& instance = draft.state().instances.at(id);
  if (!instance.run) return {};
  auto job = draft.state().jobs.at(*instance.run);
  job.status.outcome = {EndReason::cancelled};
  trial.record(job);
  after_run(trial, instance, job);
  const auto& trouble = trial.state().instances.at(id).trouble;
  return trouble ? Failure(*trouble) : Result<>();
}

std::optional<Time> next_review_of(const Instance& instance) {
  if (instance.state == InstanceState::terminated) return instance.changed_at + terminated_lingers;
  return instance.disk_task ? std::optional(instance.disk_task->not_before) : std::nullopt;
}

bool needs_review(const Instance& instance, const platform::InstanceNews& news,
                  const SchedulerInput& input) {
  if (instance.state == InstanceState::terminated) return next_review_of(instance) <= input.now;
  if (!instance.run) return instance.state == InstanceState::pending || news.disk_task;
  const auto& job = input.state.jobs.at(*instance.run);
  if (job.status.outcome || waits_for_a_refused_share(job, input)) return true;
  return job.status.stop ? instance.state == InstanceState::running
                         : instance.state == InstanceState::pending && news.is_up;
}

void reserve_again_what_ended_runs_had(Draft& draft) {
  for (const auto& [id, instance] : draft.state().instances) {
    if (instance.run && draft.state().jobs.at(*instance.run).status.outcome)
      give_cards_back(draft, instance);
  }
}

void review_instance(Draft& draft, Instance instance, const platform::InstanceNews& news) {
  if (instance.state == InstanceState::terminated) {
    draft.record(ForgottenInstance{instance.id});
  } else if (instance.disk_task && news.disk_task) {
    after_disk_task(draft, instance, *instance.disk_task, *news.disk_task);
  } else if (!instance.run && has_removed_owner_of(instance, draft.state())) {
    come_to_rest(draft, std::move(instance));
  } else if (!instance.run) {
    try_step(draft, instance.id, [](Draft& trial, Instance waiting) {
      waiting.trouble.reset();
      return begin_run(trial, std::move(waiting));
    });
  } else {
    auto job = draft.state().jobs.at(*instance.run);
    if (!job.status.outcome && waits_for_a_refused_share(job, draft.scheduler_input())) {
      job.status.outcome = {
          EndReason::start_failed,
          draft.scheduler_input().conditions.shares_refused.value_or(Error{}).message, std::nullopt,
          draft.now()};
      draft.record(job);
    }
    job.status.outcome ? after_run(draft, std::move(instance), job)
                       : enter(draft, std::move(instance),
                               job.status.stop ? InstanceState::stopping : InstanceState::running);
  }
}

}  // namespace tranche::control

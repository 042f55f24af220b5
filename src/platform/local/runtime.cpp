#include "platform/local/runtime.h"

#include <set>

namespace tranche::local {

namespace {

constexpr Duration between_sweeps = std::chrono::minutes(10);
constexpr Duration between_sweeps_of_contexts = std::chrono::seconds(4);
// Under torchrun's own 29500, and under the ports that Linux picks for outgoing connections.
constexpr int first_port = 20'000;
constexpr int port_count = 9'500;

}  // namespace

Result<> Runtime::recover(const State& state, store::Lookup& /*past*/) {
  // A crash or a failed commit may have left something behind.
  next_sweep_ = {};
  for (const auto& [id, job] : state.jobs) {
    if (job.status.attempt) ensure_started(job);
  }
  return {};
}

/// It starts from the clock, so that the next job does not meet the last one's closing connections.
void Runtime::prepare(Attempt& attempt, const Job& job, const State& state, Time now) {
  if (job.is_instance_run()) return;
  std::set<int> given;
  for (const auto* other : state.active_jobs()) {
    if (other->status.attempt) given.insert(other->status.attempt->port);
  }
  for (int tried = 0; tried < port_count && attempt.port == 0; ++tried) {
    const int port =
        first_port + static_cast<int>((now.time_since_epoch().count() + tried) % port_count);
    if (!given.contains(port) && is_port_free(port)) attempt.port = port;
  }
}

platform::JobNews Runtime::observe(const Job& job, Time /*now*/) {
  const bool waits = !job.status.attempt || job.is_paused();
  return {job.status.attempt ? exit_of(job) : std::nullopt,
          job.pause() != nullptr ? end_of_pause_step(job) : std::nullopt,
          waits && job.batch().attached && !caller_present(job)};
}

platform::InstanceNews Runtime::observe(const Instance& instance, const State& state) {
  return {instance.run && instance.state == InstanceState::pending &&
              is_up(state.jobs.at(*instance.run)),
          instance.disk_task ? end_of_disk_task(instance) : std::nullopt};
}

void Runtime::act_on_attempt(const Job& job, const State& state, Time now) {
  ensure_started(job);
  set_enterable(job, !state.has_removed_owner_of(job));
  if (job.pause() != nullptr && !job.is_paused() && !job.status.stop) ensure_pause_step_begun(job);
  if (!job.status.stop) return;
  stop(job, now < job.status.stop->kill_at ? Force::terminate : Force::kill);
}

void Runtime::reconcile(const platform::Desired& desired) {
  if (desired.commit == platform::Desired::Commit::unknown) return;
  const auto& state = desired.input.state;
  const auto now = desired.input.now;
  std::set<JobId> arrays;
  for (const auto& job : desired.ended) {
    remove_attempt(job);
    // Those that were retried together share one, which is left to the sweep.
    if (job.status.revived_at) continue;
    // So do an array's tasks.
    const auto& task = job.batch().task;
    if (job.status.outcome && (!task || (arrays.insert(task->array.first).second &&
                                         state.first_unfinished(task->array) == nullptr)))
      discard_context(job);
  }
  for (const auto* job : desired.attempts) act_on_attempt(*job, state, now);
  for (const auto& [id, instance] : state.instances) {
    if (instance.disk_task && instance.disk_task->not_before <= now)
      ensure_disk_task_begun(instance);
  }
  if (abs(now - contexts_swept_at_) >= between_sweeps_of_contexts) {
    sweep_contexts(state);
    contexts_swept_at_ = now;
  }
  if (now >= next_sweep_) {
    sweep(state);
    next_sweep_ = now + between_sweeps;
  }
}

}  // namespace tranche::local

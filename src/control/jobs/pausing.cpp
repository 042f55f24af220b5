#include "control/jobs/pausing.h"

#include <algorithm>
#include <set>

#include "control/fleet/card_use.h"
#include "core/text.h"
#include "scheduler/preemption/pause_memory_budget.h"

namespace tranche::control {
namespace {

Result<> check_has_begun(const Job& job, const char* action) {
  if (job.granted() != nullptr && !job.status.stop) return {};
  const char* standing = job.status.attempt ? "is being ended" : "has not started";
  return fail(Code::invalid_state, "{0} {1}, so it cannot be {2}.\nSee why: tranche why {0}",
              to_text(job.id), job.status.outcome ? "has finished" : standing, action);
}

std::size_t processes_of(const Job& job, const Sample& sample) {
  const auto attempt = job.attempt_id();
  std::set<int> pids;
  for (const auto& card : sample) {
    for (const auto& process : card.processes) {
      if (process.attempt == attempt) pids.insert(process.pid);
    }
  }
  return pids.size();
}

/// It runs as it did, so one that was to make way has to be ended after all.
void carry_on(Job& job, Attempt& attempt, const Pause& pause, const std::string& why,
              const Policy& policy, Time now) {
  if (pause.cause == Pause::Cause::preempted)
    tell_to_leave(job, not_paused(pause.message, why + '.'), policy, now);
  if (pause.cause == Pause::Cause::unfunded) {
    job.status.stop = {EndReason::unfunded, not_paused(pause.message, why + '.'),
                       now + std::min(job.policy().grace, policy.longest_eviction_grace)};
  }
  attempt.pause_failure = why + '.';
  // If it was paused again before it had resumed, the earlier pause is only over now.
  if (attempt.resumed_at >= pause.since) attempt.paused_for += now - pause.since;
  attempt.pause.reset();
}

/// It waits to be asked again, since whatever is wrong would be as wrong a moment later.
Pause still_paused(Pause pause, const std::string& why) {
  pause.cause = Pause::Cause::asked;
  pause.message = fmt::format("it could not be resumed: {}.", why);
  pause.step = Pause::Step::paused;
  pause.wants_back = false;
  return pause;
}

}  // namespace

Result<Footprint> footprint_of(const Job& job, Bytes on_host, const Node& node,
                               const Sample& sample, const Settings& settings) {
  TRY(node.capabilities.check(Capability::pause));
  if (job.is_vm())
    return fail(Code::invalid_state,
                "a VM cannot be paused.\nStop it instead: tranche instance stop {}",
                job.known_as());
  if (job.spec.gang) {
    return fail(Code::invalid_state,
                "it runs with others on several nodes or in several pods, which would give it up "
                "for lost.\nHave it save checkpoints of its own.");
  }
  if (job.granted() == nullptr || job.granted()->awaits_cutting())
    return fail(Code::invalid_state, "it has not begun to run.\nTry again in a moment.");
  if (const auto* pause = job.pause(); pause != nullptr && !pause->failure.empty())
    return fail(Code::invalid_state, "{}.\nEnd that process first.", pause->failure);
  const bool is_pod = node.can(Capability::node_agent);
  Footprint footprint{.on_host = on_host, .may_move = !is_pod, .keeps_host = is_pod};
  for (const auto& card : sample) footprint.on_cards += memory_used_by(job.attempt_id(), card);
  // One that is still resuming may have the rest of it on the host.
  if (const auto* pause = job.pause())
    footprint.on_cards = std::max(footprint.on_cards, left_of(pause->size, on_host));
  const auto cards = job.granted()->slices.size();
  if (cards > 1 && processes_of(job, sample) > 1) {
    return fail(Code::invalid_state,
                "{}.\nHave it save checkpoints of its own, and run it with --no-pause.",
                platform::several_ranks);
  }
  const auto obstacle = obstacle_to_checkpoints(node, cards);
  const bool is_cut = job.granted()->partition() != nullptr && !settings.pause_partitions;
  footprint.can_checkpoint = !obstacle && !is_cut && cards > 0;
  if (footprint.can_checkpoint || process_on_a_card(job, sample) == nullptr) return footprint;
  if (obstacle) {
    return fail(Code::invalid_state, "{}.\nAsk an administrator for driver {} or later.", *obstacle,
                driver_for_pausing);
  }
  return fail(Code::invalid_state,
              "the driver cannot move GPU memory off a MIG partition.\nUse a share or a whole card "
              "for work that is to be paused.");
}

Result<Job> suspended(Job job, Pause::Cause cause, const std::string& message,
                      const Result<Footprint>& footprint, const SchedulerInput& input) {
  TRY(check_has_begun(job, "suspended"));
  if (job.status.attempt && job.status.attempt->pause && !job.is_at(Pause::Step::resuming)) {
    auto& pause = *job.status.attempt->pause;
    // One that is making way must still leave if its pause fails.
    if (job.is_paused() || pause.cause != Pause::Cause::preempted)
      std::tie(pause.cause, pause.message) = std::tuple(cause, message);
    pause.wants_back = false;
    job.status.cleared_node.reset();
    return job;
  }
  const auto measured = TRY(footprint);
  TRY(PauseMemoryBudget(input, {}).take(job, measured));
  job.begin_pausing(cause, message, measured, input.now);
  return job;
}

Result<Job> resumed(Job job) {
  TRY(check_has_begun(job, "resumed"));
  if (!job.status.attempt || !job.status.attempt->pause) return job;
  auto& pause = *job.status.attempt->pause;
  pause.wants_back = true;
  // Somebody wants it, so it no longer comes after all other work.
  if (pause.cause == Pause::Cause::idle && !job.is_instance_run())
    pause.cause = Pause::Cause::asked;
  return job;
}

const GpuProcess* process_on_a_card(const Job& job, const Sample& sample) {
  const auto attempt = job.attempt_id();
  for (const auto& card : sample) {
    const auto found = std::ranges::find(card.processes, attempt, &GpuProcess::attempt);
    if (found != card.processes.end()) return &*found;
  }
  return nullptr;
}

Job after_pause_step(Job job, const PauseEnd& end, Bytes on_host, const Policy& policy, Time now) {
  using Kind = PauseEnd::Kind;
  if (!job.status.attempt || !job.status.attempt->pause) return job;
  auto& attempt = *job.status.attempt;
  auto pause = *attempt.pause;
  const bool was_pausing = pause.step == Pause::Step::pausing;
  if (end.kind == Kind::stuck && was_pausing && pause.cause == Pause::Cause::preempted) {
    tell_to_leave(job, not_paused(pause.message, end.why + '.'), policy, now);
  } else if (end.kind == Kind::undone && !was_pausing && pause.failure.empty()) {
    attempt.pause = still_paused(pause, end.why);
  } else if (end.kind == Kind::stuck || (end.kind == Kind::undone && !was_pausing)) {
    job.status.stop = {
        EndReason::pause_failed,
        fmt::format("it could not be {}: {}.", was_pausing ? "paused" : "resumed", end.why),
        now + std::min(job.policy().grace, policy.longest_eviction_grace)};
  } else if (end.kind == Kind::undone || !pause.failure.empty()) {
    carry_on(job, attempt, pause, end.kind == Kind::undone ? end.why : pause.failure, policy, now);
  } else {
    if (was_pausing) attempt.pause->size = on_host;
    job.finish_pause_step(now);
  }
  return job;
}

Job after_missing(Job job, const GpuProcess& process, Time now) {
  if (!job.status.attempt || !job.status.attempt->pause) return job;
  job.status.attempt->pause->failure =
      fmt::format("process {} ({}) stayed on the card, as one does that uses it for graphics",
                  process.pid, printable(process.program));
  job.begin_resuming(now);
  return job;
}

}  // namespace tranche::control

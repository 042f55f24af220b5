#include "control/jobs/review.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "control/fleet/card_use.h"
#include "control/jobs/pausing.h"
#include "control/jobs/right_sizing.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// The last job's processes may take a moment to let go of the partition in its place.
constexpr Duration longest_cut = 15s;
constexpr int most_false_starts = 5;

Job told_to_end(Job job, EndReason reason, std::string message, Time kill_at) {
  job.status.stop = {reason, std::move(message), kill_at};
  return job;
}

std::string at_its_time_limit(const Job& job) {
  const auto limit = to_text(job.policy().time_limit.value_or(0s));
  if (!job.is_instance_run())
    return fmt::format("it reached its time limit of {}.\nAsk for longer with --time.", limit);
  return fmt::format("{}.\nIts disks are kept. To go on: tranche instance start {}",
                     end_of_time_limit(job) == job.leaves_at()
                         ? "its cards were reserved for another project from then on"
                         : fmt::format("it had held its GPUs for as long as project \"{}\" allows",
                                       job.spec.project),
                     job.known_as());
}

/// When the attempt last began to run or, if its time limit ended it, when it was told so.
std::optional<Time> earliest_end(const Job& job) {
  if (!job.status.attempt) return std::nullopt;
  const auto began = job.status.attempt->held_since();
  if (!job.status.stop || job.status.stop->reason != EndReason::time_limit) return began;
  return std::max(began, job.status.stop->kill_at - job.policy().grace);
}

std::optional<Job> review_partition(const Job& job, const Attempt& attempt, const Node& node,
                                    const Sample& sample, Time watching_since, Time now) {
  const auto* granted = attempt.grant.partition();
  if (granted == nullptr || job.status.stop) return std::nullopt;
  const auto index = node.index_of(attempt.grant.slices.front().card);
  const CardSample nothing;
  const auto& card = index && *index < sample.size() ? sample[*index] : nothing;
  const auto seen = std::ranges::find(card.partitions, job.attempt_id(), &PartitionSample::attempt);
  const bool exists = seen != card.partitions.end() && seen->partition.is_cut();
  if (granted->is_cut()) {
    if (!exists || seen->partition.capabilities == granted->capabilities) return std::nullopt;
    // Its device nodes could come to open another job's partition.
    return told_to_end(job, EndReason::lost,
                       "its partition was destroyed from outside Tranche.\nRun it again.", now);
  }
  if (exists) {
    auto ready = job;
    ready.status.attempt.emplace(attempt).grant.slices.front().partition = seen->partition;
    return ready;
  }
  if (now - std::max(attempt.started_at, watching_since) < longest_cut) return std::nullopt;
  return told_to_end(
      job, EndReason::start_failed,
      fmt::format("its partition could not be cut: {}.\nSee what is wrong: tranche doctor",
                  card.cut_error.value_or(card.fault.value_or("the driver does not answer"))),
      now);
}

int false_starts_of(const Job& job) {
  const auto is_lost = [](const PastAttempt& it) { return it.outcome.reason == EndReason::lost; };
  return static_cast<int>(std::ranges::count_if(job.status.earlier, is_lost));
}

void add_last_usage(Attempt& attempt, const platform::Exit& exit) {
  auto last = exit.usage;
  // While it was paused, its host memory had its GPU memory too.
  if (attempt.pause_steps > 0) last.memory.reset();
  if (exit.reason == EndReason::out_of_memory) last.memory = attempt.grant.memory;
  attempt.usage.merge(last);
}

/// Not if whoever was attached to it has interrupted it or left.
bool deserves_a_retry(const Job& job, const Outcome& outcome) {
  constexpr std::array by_its_caller{128 + SIGHUP, 128 + SIGINT, 128 + SIGQUIT, 128 + SIGTERM};
  const bool was_interrupted = job.batch().has_a_caller() && outcome.reason == EndReason::exited &&
                               std::ranges::count(by_its_caller, outcome.exit_code) > 0;
  return job.state() == JobState::failed && job.status.retried < job.policy().retries &&
         !was_interrupted;
}

Job finished_or_requeued(Job job, const platform::Exit& exit, Time now) {
  // A file's time and a pod's are coarser than the clock, and can read as before their cause.
  const auto at = std::max(exit.at.value_or(now), earliest_end(job).value_or(now));
  // `init` reports a signal, so a plain success came before it, and is not to be run again.
  const bool beat_the_signal = exit.reason == EndReason::exited && exit.exit_code == 0;
  if (job.status.stop && job.status.stop->may_requeue() && beat_the_signal) job.status.stop.reset();
  // It was only waiting for its GPUs, as a queued job does, and that outlasts a reboot.
  const bool was_waiting =
      job.is_paused() && !job.is_instance_run() && job.pause()->cause != Pause::Cause::asked;
  if (!job.status.stop && was_waiting && exit.reason == EndReason::lost) {
    job.status.stop = {EndReason::preempted,
                       job.pause()->message + " It was lost while it was paused."};
  }
  if (!job.status.stop) {
    Outcome outcome{exit.reason, exit.message, exit.exit_code, at, exit.kept_folder};
    if (exit.reason == EndReason::exited && exit.message.empty() && exit.exit_code != 0)
      outcome.message = gpu_memory_shortage(job, exit.last_output).value_or("");
    const bool deserves_another =
        exit.is_by_reboot ? !job.batch().attached : exit.is_false_start && may_start_once_more(job);
    if (deserves_another && job.policy().requeue && !job.is_instance_run()) {
      job.requeue(std::move(outcome));
      return job;
    }
    if (exit.is_false_start || exit.is_by_reboot) outcome.message += "\nRun it again.";
    job.status.outcome = std::move(outcome);
    return job;
  }
  Outcome outcome{job.status.stop->reason, job.status.stop->message, exit.exit_code, at,
                  exit.kept_folder};
  const bool may_requeue = job.status.stop->may_requeue() && !job.is_instance_run();
  if (may_requeue && (job.policy().requeue || outcome.reason == EndReason::requeued)) {
    job.requeue(std::move(outcome));
    return job;
  }
  if (may_requeue && !job.is_pod()) {
    outcome.message +=
        "\nRun it again. It is queued again by itself if it is at no terminal and has no "
        "--no-requeue.";
  }
  job.status.outcome = std::move(outcome);
  return job;
}

}  // namespace

bool may_start_once_more(const Job& job) {
  return false_starts_of(job) + 1 < most_false_starts;
}

int evictions_of(const Job& job) {
  const auto is_eviction = [](const PastAttempt& it) {
    return it.outcome.reason == EndReason::preempted ||
           it.outcome.reason == EndReason::pause_failed;
  };
  return static_cast<int>(std::ranges::count_if(job.status.earlier, is_eviction));
}

std::optional<Time> end_of_time_limit(const Job& job) {
  if (!job.status.attempt) return std::nullopt;
  if (!job.policy().time_limit) return job.leaves_at();
  // A paused instance still has its GPUs reserved.
  if (job.is_instance_run()) {
    return std::min(job.status.attempt->started_at + *job.policy().time_limit,
                    job.leaves_at().value_or(never));
  }
  if (job.status.attempt->pause) return std::nullopt;
  return job.status.attempt->started_at + job.status.attempt->paused_for + *job.policy().time_limit;
}

Job after_exit(Job job, const platform::Exit& exit, Time now, JobId last_job) {
  if (job.status.attempt) add_last_usage(*job.status.attempt, exit);
  const bool was_requeued = job.status.stop && job.status.stop->reason == EndReason::requeued;
  job = finished_or_requeued(std::move(job), exit, now);
  if (job.status.outcome && deserves_a_retry(job, *job.status.outcome)) {
    const auto outcome = std::exchange(job.status.outcome, std::nullopt).value_or(Outcome{});
    job.requeue(outcome);
    // Each waits twice as long, so that a passing fault does not use them all up.
    get<Batch>(job.kind).begin =
        now + std::min<Duration>(1s * (1 << std::min(job.status.retried, 6)), 1min);
    job.note("retried", fmt::format("retry {} of {}.", ++job.status.retried, job.policy().retries),
             outcome.at);
    job.status.ticket = last_job;
  }
  if (was_requeued && !job.status.outcome) job.status.ticket = last_job;
  return job;
}

std::optional<Job> review_running(const Job& job, const Node& node, const Sample& sample,
                                  Time watching_since, Time now) {
  if (!job.status.attempt || (job.status.stop && job.status.stop->kill_at <= now))
    return std::nullopt;
  // It was thawed only so that it could end, and its cards may be another's.
  if (job.status.stop && job.is_paused() && process_on_a_card(job, sample) != nullptr)
    return told_to_end(job, job.status.stop->reason, job.status.stop->message, now);
  // No grace for this: the memory is a neighbour's. A node's agent sees to it itself.
  const bool has_agent = node.can(Capability::node_agent);
  if (auto overuse = has_agent ? std::nullopt : find_overuse(job, node, sample)) {
    return told_to_end(job, EndReason::gpu_memory_exceeded, std::move(*overuse), now);
  }
  if (const auto end = end_of_time_limit(job); !job.status.stop && end && *end <= now) {
    return told_to_end(job, EndReason::time_limit, at_its_time_limit(job),
                       now + job.policy().grace);
  }
  if (has_agent) return std::nullopt;
  return review_partition(job, *job.status.attempt, node, sample, watching_since, now);
}

std::vector<Job> cancel_dependents(const State& state, Time now) {
  std::vector<Job> cancelled;
  if (std::ranges::none_of(state.active_jobs(), [](const Job* job) {
        return job->status.outcome && job->state() != JobState::succeeded;
      }))
    return cancelled;
  std::set<JobId> failed;
  // A job comes only after older ones, so one run from the oldest finds them all.
  for (const auto& [id, job] : state.jobs) {
    if (job.status.outcome && job.state() != JobState::succeeded) failed.insert(id);
    if (job.status.outcome || failed.empty()) continue;
    for (const auto& [jobs, must_succeed] : job.batch().after) {
      const auto culprit = failed.lower_bound(jobs.first);
      if (!must_succeed || culprit == failed.end() || !jobs.contains(*culprit)) continue;
      cancelled.emplace_back(job).status.outcome = {
          EndReason::dependency_failed,
          fmt::format("it was to start after {0}, which did not succeed.\nSee why: tranche why {0}",
                      to_text(*culprit)),
          std::nullopt, now};
      failed.insert(id);
      break;
    }
  }
  return cancelled;
}

}  // namespace tranche::control

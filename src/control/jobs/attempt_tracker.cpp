#include "control/jobs/attempt_tracker.h"

#include <algorithm>

#include "control/fleet/hardware_faults.h"
#include "control/jobs/parts.h"
#include "control/jobs/pausing.h"
#include "control/jobs/review.h"
#include "control/round/snapshot.h"

namespace tranche::control {

namespace {

using namespace std::chrono_literals;

constexpr Duration longest_fault_check = 2s;
/// For the driver to forget a process that has left its card.
constexpr Duration longest_farewell = 2s;

void count_recent_use(const Job& job, Time until, const Round& round) {
  if (!job.status.attempt || job.is_paused()) return;
  auto project = round.state.projects.at(job.spec.project);
  project.recent_use.add(*job.status.attempt, until, round.view.settings().policy.half_life);
  round.record(std::move(project));
}

}  // namespace

void AttemptTracker::note_exits(const State& state, Time now) {
  for (const auto* job : state.active_jobs()) {
    // A part holds its cards until all have ended.
    if (job->is_part()) continue;
    if (const auto exit = job->status.attempt ? executor_->observe(*job, now).exit : std::nullopt)
      exits_.try_emplace(job->id, exit->at.value_or(now));
  }
}

void AttemptTracker::note_sample() {
  for (auto* checks : {&exit_checks_, &pause_checks_}) {
    for (auto& [id, check] : *checks) --check.samples_left;
  }
}

void AttemptTracker::forget() {
  requeued_.clear();
  exits_.clear();
  exit_checks_.clear();
  pause_checks_.clear();
}

bool AttemptTracker::awaits_fault_check(const Job& job, const platform::Exit& exit,
                                        const Round& round) {
  if (job.resources().gpus == 0 || job.status.stop || job.is_instance_run() ||
      round.view.node().can(Capability::node_agent) || exit.exit_code.value_or(0) == 0) {
    exit_checks_.erase(job.id);
    return false;
  }
  const auto check =
      exit_checks_.try_emplace(job.id, PendingFaultCheck{.until = round.now + longest_fault_check})
          .first;
  if (check->second.samples_left > 0 && round.now < check->second.until) return true;
  exit_checks_.erase(check);
  return false;
}

bool AttemptTracker::review_pause(const Job& job, const platform::JobNews& news,
                                  const Round& round) {
  if (job.status.stop) return false;
  if (job.is_paused()) {
    if (!news.has_lost_its_caller) return false;
    auto abandoned = job;
    abandoned.status.stop = {
        EndReason::caller_gone,
        "its `tranche run` left while it was paused.\nUse --detach for a job that "
        "should wait without you.",
        round.now + job.policy().grace};
    round.record(std::move(abandoned));
    return true;
  }
  const auto& end = news.pause_end;
  if (!end) return false;
  if (job.is_at(Pause::Step::pausing) && end->kind == PauseEnd::Kind::done) {
    auto& check =
        pause_checks_.try_emplace(job.id, PendingFaultCheck{.until = round.now + longest_farewell})
            .first->second;
    // A sample from before the copy proves nothing, and a silent driver's cards take no work.
    // A node's agent tells of the end along with a sample from after it.
    const bool is_known = check.samples_left <= 0 || round.view.node().can(Capability::node_agent);
    if (!is_known && round.now - round.view.sampled_at() <= longest_silence) {
      if (round.now >= check.until) check.until = round.now + longest_farewell;
      return false;
    }
    const auto* left = is_known ? process_on_a_card(job, round.view.sample()) : nullptr;
    if (left != nullptr && round.now < check.until) return false;
    pause_checks_.erase(job.id);
    if (left != nullptr) {
      round.record(after_missing(job, *left, round.now));
      return true;
    }
    count_recent_use(job, round.now, round);
  }
  round.record(after_pause_step(job, *end, round.view.memory_of(job), round.view.settings().policy,
                                round.now));
  return true;
}

void AttemptTracker::end(const Job& job, const platform::Exit& exit, const Round& round) {
  exits_.try_emplace(job.id, exit.at.value_or(round.now));
  if (awaits_fault_check(job, exit, round)) return;
  count_recent_use(job, exit.at.value_or(round.now), round);
  auto ended = after_exit(job, exit, round.now, round.state.last_job);
  if (!ended.status.outcome) requeued_.push_back(job);
  round.record(std::move(ended));
}

void AttemptTracker::review_parts(const JobRange& ids, const Round& round) {
  std::vector<ObservedPart> parts;
  for (const auto& job : round.state.jobs_in(ids)) {
    parts.push_back(
        {&job, job.granted() != nullptr ? executor_->observe(job, round.now).exit : std::nullopt});
  }
  for (auto& job : kept_together(parts, round.now)) round.record(std::move(job));
  for (auto part = parts.begin(); const auto& exit : common_exits(parts, round.now))
    end(*part++->job, exit, round);
}

void AttemptTracker::review(const Job& job, const Round& round) {
  if (job.status.outcome || (!job.status.attempt && !job.batch().attached)) return;
  const auto news = executor_->observe(job, round.now);
  if (!job.status.attempt) {
    if (!news.has_lost_its_caller) return;
    auto abandoned = job;
    abandoned.status.outcome = {
        EndReason::caller_gone,
        "its `tranche run` left while it was queued.\nUse --detach for a job that "
        "should wait without you.",
        std::nullopt, round.now};
    round.record(std::move(abandoned));
  } else if (const auto& exit = news.exit) {
    if (!job.is_part()) end(job, *exit, round);
  } else if (job.pause() != nullptr && review_pause(job, news, round)) {
    return;
  } else if (auto changed = review_running(job, round.view.node(), round.view.sample(),
                                           watching_since_, round.now)) {
    if (changed->status.stop && changed->status.stop->reason == EndReason::start_failed) {
      // Or the jobs behind it would fail there too, one after another.
      const auto card = round.state.maintenance_of(job.status.attempt->grant.slices.front().card);
      if (!card.hardware_fault)
        round.record(after_failed_cut(card, round.view.settings().retest_after, round.now));
    }
    round.record(std::move(*changed));
  }
}

void AttemptTracker::review(const Round& round) {
  watching_since_ = std::min(watching_since_, round.now);
  const auto& jobs = round.state.jobs;
  for (const auto* job : round.state.active_jobs()) {
    review(*job, round);
    if (job->is_part() && job->id == job->parts().last) review_parts(job->parts(), round);
  }
  for (auto& job : cancel_dependents(round.state, round.now)) round.record(std::move(job));
  std::erase_if(exits_, [&](const auto& entry) {
    return !jobs.contains(entry.first) || jobs.at(entry.first).granted() == nullptr;
  });
  std::erase_if(pause_checks_, [&](const auto& entry) {
    const auto job = jobs.find(entry.first);
    return job == jobs.end() || !job->second.is_at(Pause::Step::pausing) || job->second.status.stop;
  });
}

Time AttemptTracker::next_deadline(const State& state, Time now) const {
  auto next = never;
  for (const auto* checks : {&exit_checks_, &pause_checks_}) {
    for (const auto& [id, check] : *checks) next = std::min(next, check.until);
  }
  for (const auto* each : state.active_jobs()) {
    const auto& job = *each;
    // Nothing announces that a waiting caller has gone.
    std::optional<Time> due = job.batch().attached && (!job.status.attempt || job.is_paused())
                                  ? now + 1s
                                  : end_of_time_limit(job);
    if (job.status.stop) due = job.status.stop->kill_at;
    if (due && *due > now) next = std::min(next, *due);
  }
  return next;
}

}  // namespace tranche::control

// The part of a round that moves pauses on, and finds instances that are idle.

#include <algorithm>

#include "control/jobs/pausing.h"
#include "control/round/controller.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// For the driver to forget a process that has left its card.
constexpr Duration longest_farewell = 2s;
/// Nothing announces a connection to an instance that is frozen.
constexpr Duration between_looks_for_visitors = 250ms;

bool sleeps(const Job& job) {
  const auto* pause = job.pause();
  return pause != nullptr && pause->cause == Pause::Cause::idle && !pause->wants_back &&
         !job.status.stop;
}

/// Absent unless its project's policy is to pause it when it is idle.
std::optional<Duration> idle_time_of(const Job& job, const State& state) {
  if (!job.is_instance_run() || job.held() == nullptr || job.held()->slices.empty() ||
      job.status.stop || job.pause() != nullptr)
    return std::nullopt;
  return state.projects.at(job.spec.project).idle_time;
}

}  // namespace

Result<Footprint> Controller::measure(const Job& job) const {
  return footprint_of(job, runtime_->memory_of(job), node(), sample_, settings_);
}

Footprints Controller::measure_evicted() const {
  Footprints footprints;
  for (const auto& eviction : plan_.evictions) {
    const auto& job = state_.jobs.at(eviction.job);
    if (settings_.policy.pause && job.policy().may_pause && !job.status.stop && !job.is_paused())
      footprints.emplace(job.id, measure(job));
  }
  return footprints;
}

void Controller::count_recent_use(const Job& job, Time until) {
  if (!job.status.attempt || job.is_paused()) return;
  auto project = state_.projects.at(job.spec.project);
  project.recent_use.add(*job.status.attempt, until, settings_.policy.half_life);
  record(std::move(project));
}

bool Controller::review_pause(const Job& job, const Pause& pause, Time now) {
  if (job.status.stop) return false;
  if (pause.step == Pause::Step::paused) {
    if (!job.batch().attached || runtime_->caller_present(job)) return false;
    auto abandoned = job;
    abandoned.status.stop = {
        EndReason::caller_gone,
        "its `tranche run` left while it was paused.\nUse --detach for a job that "
        "should wait without you.",
        now + job.policy().grace};
    record(std::move(abandoned));
    return true;
  }
  const auto end = runtime_->end_of_pause_step(job);
  if (!end) return false;
  if (pause.step == Pause::Step::pausing && end->kind == local::PauseEnd::Kind::done) {
    auto& inquest =
        pause_inquests_.try_emplace(job.id, PendingFaultCheck{.until = now + longest_farewell})
            .first->second;
    // A sample from before the copy proves nothing, and a silent driver's cards take no work.
    const bool is_known = inquest.samples_left <= 0;
    if (!is_known && now - sampled_at_ <= longest_silence) {
      if (now >= inquest.until) inquest.until = now + longest_farewell;
      return false;
    }
    const auto* left = is_known ? process_on_a_card(job, sample_) : nullptr;
    if (left != nullptr && now < inquest.until) return false;
    pause_inquests_.erase(job.id);
    if (left != nullptr) {
      record(after_missing(job, *left, now));
      return true;
    }
    count_recent_use(job, now);
  }
  record(after_pause_step(job, *end, runtime_->memory_of(job), settings_.policy, now));
  return true;
}

void Controller::note_visit(JobId run, Time now) {
  if (const auto idleness = idleness_.find(run); idleness != idleness_.end())
    idleness->second.note_use(now);
  const auto job = state_.jobs.find(run);
  if (job == state_.jobs.end() || !sleeps(job->second) || state_.has_removed_owner_of(job->second))
    return;
  if (auto woken = resumed(job->second)) record(std::move(*woken));
}

std::optional<Time> Controller::idle_until(JobId run) const {
  const auto idleness = idleness_.find(run);
  return idleness == idleness_.end() ? std::nullopt : idleness->second.pause_at();
}

void Controller::review_idleness(const Job& job, Duration idle_time, Time now) {
  if (!idleness_.contains(job.id))
    idleness_.emplace(job.id, Idleness(runtime_->cpu_time_of(job), now));
  auto& idleness = idleness_.at(job.id);
  if (now >= idleness.next_count(idle_time)) idleness.count(runtime_->cpu_time_of(job), now);
  if (!idleness.review(idle_time, sampled_at_, now)) return;
  // If it cannot be paused, that is tried again after as long.
  idleness.note_use(now);
  const auto message =
      fmt::format("its GPUs and CPUs were quiet for {}, which is project \"{}\"'s idle time.",
                  to_text(idle_time), job.spec.project);
  auto changed = suspended(job, Pause::Cause::idle, message, measure(job), scheduler_input(now));
  if (!changed) {
    const auto why = changed.error().message;
    auto told = job;
    if (told.status.attempt) told.status.attempt->pause_failure = why.substr(0, why.find('\n'));
    changed = std::move(told);
  }
  record(std::move(*changed));
}

void Controller::review_idleness(Time now) {
  const auto is = [&](JobId id, auto test) {
    return state_.jobs.contains(id) && test(state_.jobs.at(id));
  };
  std::erase_if(pause_inquests_, [&](const auto& entry) {
    return !is(entry.first,
               [](const Job& job) { return job.is_at(Pause::Step::pausing) && !job.status.stop; });
  });
  for (const auto& [id, instance] : state_.instances) {
    if (!instance.run || instance.state != InstanceState::running || instance.is_vm()) continue;
    const auto& job = state_.jobs.at(*instance.run);
    if (sleeps(job) && runtime_->has_visitor(job)) note_visit(job.id, now);
    if (const auto idle_time = idle_time_of(job, state_); idle_time && !node().is_cluster)
      review_idleness(job, *idle_time, now);
  }
  std::erase_if(idleness_, [&](const auto& entry) {
    return !is(entry.first, [&](const Job& job) { return idle_time_of(job, state_).has_value(); });
  });
}

Time Controller::next_look_at_pauses(Time now) const {
  auto next = never;
  for (const auto& [id, inquest] : pause_inquests_) next = std::min(next, inquest.until);
  for (const auto& [id, instance] : state_.instances) {
    const auto run = instance.run ? state_.jobs.find(*instance.run) : state_.jobs.end();
    if (run == state_.jobs.end()) continue;
    if (sleeps(run->second) && !instance.container.ports.empty())
      next = std::min(next, now + between_looks_for_visitors);
    const auto idle_time = idle_time_of(run->second, state_);
    if (const auto idleness = idleness_.find(run->first); idle_time && idleness != idleness_.end())
      next = std::min(next, idleness->second.next_count(*idle_time));
  }
  return next;
}

}  // namespace tranche::control

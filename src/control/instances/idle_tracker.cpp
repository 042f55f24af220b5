#include "control/instances/idle_tracker.h"

#include <algorithm>

#include "control/jobs/pausing.h"
#include "control/round/snapshot.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// A notebook's server and a shell, doing nothing, stay well under this part of one CPU.
constexpr int quiet_part_of_a_cpu = 20;
constexpr Duration longest_notice = 5min;

/// Nothing announces a connection to an instance that is frozen.
constexpr Duration between_looks_for_visitors = std::chrono::milliseconds(250);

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

void pause_as_idle(const Job& job, Duration idle_time, const Round& round) {
  const auto message =
      fmt::format("its GPUs and CPUs were quiet for {}, which is project \"{}\"'s idle time.",
                  to_text(idle_time), job.spec.project);
  auto changed = suspended(job, Pause::Cause::idle, message, round.view.measure(job),
                           round.view.scheduler_input(round.now));
  if (!changed) {
    const auto why = changed.error().message;
    auto told = job;
    if (told.status.attempt) told.status.attempt->pause_failure = why.substr(0, why.find('\n'));
    changed = std::move(told);
  }
  round.record(std::move(*changed));
}

}  // namespace

bool works_on_a_card(const Job& job, const Node& node, const Sample& sample) {
  if (job.held() == nullptr) return false;
  const auto attempt = job.attempt_id();
  const auto is_working = [&](const auto& each) {
    return each.attempt == attempt && each.utilization_percent > 0;
  };
  return std::ranges::any_of(job.held()->slices, [&](const Slice& slice) {
    const auto index = node.index_of(slice.card);
    if (!index) return false;
    const auto& card = sample.at(*index);
    // A neighbour's work is taken for its own where the driver cannot tell them apart.
    const bool has_the_card = slice.kind == SliceKind::whole || !card.times_processes;
    return (has_the_card && card.utilization_percent > 0) ||
           std::ranges::any_of(card.processes, is_working) ||
           std::ranges::any_of(card.partitions, is_working);
  });
}

void Idleness::note_use(Time now) {
  quiet_since_ = now;
  pause_at_.reset();
}

Time Idleness::next_count(Duration idle_time) const {
  return counted_at_ + std::clamp<Duration>(idle_time / 10, 500ms, 10s);
}

void Idleness::count(Duration cpu_time, Time now) {
  if ((cpu_time - cpu_time_) * quiet_part_of_a_cpu > now - counted_at_) note_use(now);
  cpu_time_ = cpu_time;
  counted_at_ = now;
}

bool Idleness::review(Duration idle_time, Time sampled_at, Time now) {
  const auto known_until = std::min(counted_at_, sampled_at);
  if (known_until - quiet_since_ < idle_time) {
    pause_at_.reset();
    return false;
  }
  if (!pause_at_) pause_at_ = now + std::min(idle_time, longest_notice);
  return known_until >= pause_at_;
}

void IdleTracker::note_sample(const Round& round) {
  for (auto& [id, idleness] : idleness_) {
    const auto run = round.state.jobs.find(id);
    if (run != round.state.jobs.end() &&
        works_on_a_card(run->second, round.view.node(), round.view.sample()))
      idleness.note_use(round.now);
  }
}

void IdleTracker::note_visit(JobId run, const Round& round) {
  if (const auto idleness = idleness_.find(run); idleness != idleness_.end())
    idleness->second.note_use(round.now);
  const auto job = round.state.jobs.find(run);
  if (job == round.state.jobs.end() || !sleeps(job->second) ||
      round.state.has_removed_owner_of(job->second))
    return;
  if (auto woken = resumed(job->second)) round.record(std::move(*woken));
}

std::optional<Time> IdleTracker::idle_until(JobId run) const {
  const auto idleness = idleness_.find(run);
  return idleness == idleness_.end() ? std::nullopt : idleness->second.pause_at();
}

void IdleTracker::review(const platform::ProcessMeter& meter, const Round& round) {
  const auto& [view, state, now, record] = round;
  for (const auto& [id, instance] : state.instances) {
    if (!instance.run || instance.state != InstanceState::running || instance.is_vm()) continue;
    const auto& job = state.jobs.at(*instance.run);
    if (sleeps(job) && meter.has_visitor(job)) note_visit(job.id, round);
    const auto idle_time = idle_time_of(job, state);
    if (!idle_time) continue;
    if (!idleness_.contains(job.id))
      idleness_.emplace(job.id, Idleness(meter.cpu_time_of(job), now));
    auto& idleness = idleness_.at(job.id);
    if (now >= idleness.next_count(*idle_time)) idleness.count(meter.cpu_time_of(job), now);
    if (!idleness.review(*idle_time, view.sampled_at(), now)) continue;
    // If it cannot be paused, that is tried again after as long.
    idleness.note_use(now);
    pause_as_idle(job, *idle_time, round);
  }
  std::erase_if(idleness_, [&](const auto& entry) {
    const auto job = round.state.jobs.find(entry.first);
    return job == round.state.jobs.end() || !idle_time_of(job->second, round.state);
  });
}

Time IdleTracker::next_deadline(const State& state, Time now) const {
  auto next = never;
  for (const auto& [id, instance] : state.instances) {
    const auto run = instance.run ? state.jobs.find(*instance.run) : state.jobs.end();
    if (run == state.jobs.end()) continue;
    if (sleeps(run->second) && !instance.container.ports.empty())
      next = std::min(next, now + between_looks_for_visitors);
    const auto idle_time = idle_time_of(run->second, state);
    if (const auto idleness = idleness_.find(run->first); idle_time && idleness != idleness_.end())
      next = std::min(next, idleness->second.next_count(*idle_time));
  }
  return next;
}

}  // namespace tranche::control

#include "control/jobs/idle_tracker.h"

#include <algorithm>

#include "control/jobs/notifier.h"
#include "control/jobs/pausing.h"
#include "control/round/snapshot.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// A notebook's server and a shell, doing nothing, stay well under this part of one CPU.
constexpr int quiet_part_of_a_cpu = 20;
constexpr Duration longest_notice = 5min;
/// Decides how often the CPU time is counted in a project that has none.
constexpr Duration usual_idle_time = 30s;
/// Beyond the longest time between counts, so that a node's report falls between any two.
constexpr Duration late_report = 5s;

/// Nothing announces a connection to an instance that is frozen.
constexpr Duration between_looks_for_visitors = std::chrono::milliseconds(250);

bool sleeps(const Job& job) {
  const auto* pause = job.pause();
  return pause != nullptr && pause->cause == Pause::Cause::idle && !pause->wants_back &&
         !job.status.stop;
}

bool has_visitor(const Job& job, const platform::Executor& executor) {
  if (const auto* meter = executor.meter()) return meter->has_visitor(job);
  const auto* report = executor.reported_pause(job);
  return report != nullptr && report->has_visitor;
}

bool is_watched(const Job& job) {
  return job.held() != nullptr && !job.held()->slices.empty() && !job.status.stop &&
         job.pause() == nullptr && !job.is_vm();
}

/// As its nodes have reported it, added up over its parts. It has no CPU time until each part has.
ResourceUsage reported_work(const Job& job, const State& state) {
  ResourceUsage all{.cpu_time = Duration{}};
  for (const auto& part : state.jobs_in(job.parts())) {
    const auto its = part.status.attempt ? part.status.attempt->usage : ResourceUsage{};
    all.gpu_time += its.gpu_time;
    all.cpu_time =
        all.cpu_time && its.cpu_time ? std::optional(*all.cpu_time + *its.cpu_time) : std::nullopt;
  }
  return all;
}

std::string why_it_is_idle(const Job& job, const State& state) {
  return fmt::format("its GPUs and CPUs were quiet for {}, which is project \"{}\"'s idle time.",
                     to_text(state.projects.at(job.spec.project).idle_time.value_or(Duration{})),
                     job.spec.project);
}

/// The jobs that a plan starts or resumes, but for those that were themselves idle.
std::vector<JobId> going_ahead(const Plan& plan, const State& state) {
  std::vector<JobId> jobs;
  jobs.reserve(plan.starts.size());
  for (const auto& start : plan.starts) jobs.push_back(start.job);
  for (const auto id : plan.resumptions) {
    if (state.jobs.at(id).pause()->cause != Pause::Cause::idle) jobs.push_back(id);
  }
  return jobs;
}

/// Until that is over, it is not known who would still wait.
bool is_making_way(const Job& job) {
  return job.status.stop ? job.status.stop->may_requeue() : job.is_at(Pause::Step::pausing);
}

bool waits_for_gpus(const Wait& wait) {
  const auto& cause = wait.cause;
  return holds_alternative<CardsBusy>(cause) || holds_alternative<OverLimit>(cause) ||
         holds_alternative<Clearing>(cause) || holds_alternative<OwnCardsBusy>(cause) ||
         holds_alternative<CpusBusy>(cause) || holds_alternative<WindowInWay>(cause);
}

/// The idle jobs that can be paused, as they would be then, from the one that was busy last.
std::vector<Job> as_if_paused(std::vector<JobId> idle, const IdleTracker& tracker,
                              const Round& round) {
  constexpr std::size_t most_tried = 16;
  std::ranges::stable_sort(idle, std::greater(),
                           [&](JobId id) { return tracker.quiet_for(id, round.now); });
  std::vector<Job> paused;
  for (const auto id : idle) {
    const auto& job = round.state.jobs.at(id);
    if (paused.size() == most_tried || !job.policy().may_pause || !is_watched(job)) continue;
    auto trial = suspended(job, Pause::Cause::idle, "", round.view.measure(job),
                           round.view.scheduler_input(round.now));
    if (!trial) continue;
    auto& attempt = trial->status.attempt;
    if (!attempt) continue;
    auto& pause = attempt->pause;
    if (!pause) continue;
    pause->step = Pause::Step::paused;
    paused.insert(paused.begin(), std::move(*trial));
  }
  return paused;
}

void pause_as_idle(const Job& job, const std::string& message, const Round& round) {
  auto changed = suspended(job, Pause::Cause::idle, message, round.view.measure(job),
                           round.view.scheduler_input(round.now));
  if (!changed) {
    const auto why = changed.error().message;
    auto told = job;
    if (told.status.attempt) told.status.attempt->pause_failure = why.substr(0, why.find('\n'));
    changed = std::move(told);
  } else if (auto& attempt = changed->status.attempt; attempt && attempt->pause) {
    attempt->pause->wants_back = !job.is_instance_run();
  }
  round.record(std::move(*changed));
}

}  // namespace

std::string warning_of_idleness(const Job& job, Time until, const Snapshot& view) {
  const auto& settings = view.settings();
  const auto when = to_text(std::chrono::ceil<std::chrono::seconds>(until), settings.calendar.zone);
  const bool can_pause = settings.policy.pause && job.policy().may_pause;
  return fmt::format(
      "{} holds a GPU and is idle. Unless it works again, from {} it is the first to be {}.\nIf it "
      "is done: tranche cancel {}",
      to_text(job.id), when, can_pause ? "paused when others wait" : "preempted, where it borrows",
      to_text(job.id));
}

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

void Idleness::note_gpu_time(Duration gpu_time, Time now) {
  if (std::exchange(gpu_time_, gpu_time) < gpu_time) note_use(now);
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
  const auto works = [&](const Job& part) {
    return works_on_a_card(part, round.view.node(), round.view.sample());
  };
  for (auto& [id, idleness] : idleness_) {
    const auto run = round.state.jobs.find(id);
    if (run != round.state.jobs.end() &&
        std::ranges::any_of(round.state.jobs_in(run->second.parts()), works))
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

std::optional<Duration> IdleTracker::quiet_for(JobId job, Time sampled_at) const {
  const auto idleness = idleness_.find(job);
  return idleness == idleness_.end() ? std::nullopt
                                     : std::optional(idleness->second.quiet_for(sampled_at));
}

bool IdleTracker::review(const Job& job, const platform::ProcessMeter* meter, const Round& round) {
  const auto& [view, state, now, record] = round;
  if (!job.status.attempt) return false;
  const auto reported = reported_work(job, state);
  const auto cpu_time = [&] {
    return meter != nullptr ? meter->cpu_time_of(job) : reported.cpu_time.value_or(Duration{});
  };
  const bool is_new = now - job.status.attempt->started_at < 1s;
  if (!idleness_.contains(job.id))
    idleness_.emplace(job.id, Idleness(is_new ? Duration{} : cpu_time(), now));
  auto& idleness = idleness_.at(job.id);
  const auto idle_time =
      view.settings().only_watches ? std::nullopt : state.projects.at(job.spec.project).idle_time;
  // What a node has not reported on is not known to be quiet.
  if (meter == nullptr && !reported.cpu_time) idleness.note_use(now);
  if (meter == nullptr) idleness.note_gpu_time(reported.gpu_time, now);
  const auto due = meter != nullptr ? idleness.next_count(idle_time.value_or(usual_idle_time))
                                    : idleness.next_count(Duration::max()) + late_report;
  if (now >= due) idleness.count(cpu_time(), now);

  const bool was_warned = idleness.pause_at().has_value();
  const bool is_due = idleness.review(idle_time.value_or(Duration::max()), view.sampled_at(), now);
  if (job.is_instance_run()) {
    if (!is_due) return false;
    // If it cannot be paused, that is tried again after as long.
    idleness.note_use(now);
    pause_as_idle(job, why_it_is_idle(job, state), round);
    return false;
  }
  if (const auto until = idleness.pause_at(); until && !was_warned) {
    auto warned = job;
    warned.note("idle", why_it_is_idle(job, state), now);
    // One that only works in bursts is not warned of each lull, nor an array of each task.
    const auto warnings = std::ranges::count(warned.status.events, "idle", &JobEvent::kind);
    const auto& task = job.batch().task;
    if (warnings == 1 && (!task || warned_arrays_.insert(task->array.first).second))
      Notifier::warn_of_idleness(job, warning_of_idleness(job, *until, view), round);
    record(std::move(warned));
  }
  return is_due;
}

void IdleTracker::review(const platform::Executor& executor, Conditions& conditions,
                         const Round& round) {
  const auto* meter = executor.meter();
  const auto& jobs = round.state.jobs;
  conditions.idle.clear();
  for (const auto* each : round.state.active_jobs()) {
    const auto& job = *each;
    if (!job.status.attempt || job.is_later_part()) continue;
    if (job.is_instance_run()) {
      if (round.state.instances.at(std::string(job.instance())).state != InstanceState::running)
        continue;
      if (sleeps(job) && has_visitor(job, executor)) note_visit(job.id, round);
    }
    if (!is_watched(job) || !review(job, meter, round)) continue;
    for (const auto& part : round.state.jobs_in(job.parts())) conditions.idle.insert(part.id);
  }
  std::erase_if(idleness_, [&](const auto& entry) {
    const auto job = jobs.find(entry.first);
    return job == jobs.end() || !is_watched(job->second);
  });
  if (idleness_.empty()) warned_arrays_.clear();
}

bool IdleTracker::make_way(const Plan& plan, const Round& round) {
  const auto input = round.view.scheduler_input(round.now);
  const auto& idle = input.conditions.idle;
  // Each try copies the state, so it is not made in every round unless others would be evicted.
  if (idle.empty() || !input.policy.pause || std::ranges::none_of(plan.waits, waits_for_gpus) ||
      (plan.evictions.empty() && abs(round.now - tried_at_) < 1s) ||
      std::ranges::any_of(round.state.jobs,
                          [](const auto& it) { return is_making_way(it.second); }))
    return false;
  tried_at_ = round.now;
  const auto candidates = as_if_paused({idle.begin(), idle.end()}, *this, round);
  if (candidates.empty()) return false;

  auto trial = round.state;
  const auto would_go = [&] {
    return going_ahead(schedule({trial, input.cluster, input.conditions, input.workload_profile,
                                 input.policy, input.now},
                                {}, Detail::decisions_only),
                       trial);
  };
  for (const auto& job : candidates) trial.apply(job);
  auto going = would_go();
  const auto anyway = going_ahead(plan, round.state);
  if (going.size() <= anyway.size()) return false;
  std::vector<JobId> needed;
  for (const auto& job : candidates) {
    trial.apply(round.state.jobs.at(job.id));
    if (auto without = would_go(); without.size() >= going.size()) {
      going = std::move(without);
    } else {
      trial.apply(job);
      needed.push_back(job.id);
    }
  }
  std::erase_if(going, [&](JobId id) { return std::ranges::count(anyway, id) > 0; });
  for (const auto id : needed) {
    const auto& job = round.state.jobs.at(id);
    pause_as_idle(job,
                  fmt::format("{} waited, and {}", round.state.jobs.at(going.front()).known_as(),
                              why_it_is_idle(job, round.state)),
                  round);
  }
  return !needed.empty();
}

Time IdleTracker::next_deadline(const State& state, Time now) const {
  auto next = never;
  for (const auto& [id, instance] : state.instances) {
    const auto run = instance.run ? state.jobs.find(*instance.run) : state.jobs.end();
    if (run == state.jobs.end()) continue;
    if (sleeps(run->second) && !instance.container.ports.empty())
      next = std::min(next, now + between_looks_for_visitors);
  }
  for (const auto& [id, idleness] : idleness_) {
    const auto job = state.jobs.find(id);
    const auto idle_time = job != state.jobs.end()
                               ? state.projects.at(job->second.spec.project).idle_time
                               : std::nullopt;
    if (idle_time && idleness.next_count(*idle_time) > now)
      next = std::min(next, idleness.next_count(*idle_time));
  }
  return next;
}

}  // namespace tranche::control

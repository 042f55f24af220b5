#pragma once

#include <map>
#include <optional>

#include "control/round/round.h"
#include "model/fleet/sample.h"
#include "model/jobs/job.h"
#include "platform/executor.h"

namespace tranche::control {

/// What the owner of a job is told once it has been quiet for its project's idle time.
std::string warning_of_idleness(const Job& job, Time until, const Snapshot& view);

/// Whether the job has been at work on any of its cards since the last look. Where the driver does
/// not say, only its CPUs can show that.
bool works_on_a_card(const Job& job, const Node& node, const Sample& sample);

/// How long one job or instance has been quiet. It is not stored, so a restart of the server starts
/// it afresh, which pauses nothing early.
class Idleness {
 public:
  Idleness(Duration cpu_time, Time now)
      : cpu_time_(cpu_time), counted_at_(now), quiet_since_(now) {}

  void note_use(Time now);
  /// When its CPU time is next to be counted, for a project with that `idle_time`.
  [[nodiscard]] Time next_count(Duration idle_time) const;
  void count(Duration cpu_time, Time now);

  /// Warns once it has been quiet for `idle_time`, and returns true once the notice has run out
  /// too. Its cards are known only up to `sampled_at`.
  bool review(Duration idle_time, Time sampled_at, Time now);
  /// As far as its cards are known, which is up to `sampled_at`.
  [[nodiscard]] Duration quiet_for(Time sampled_at) const {
    return std::max(std::min(counted_at_, sampled_at) - quiet_since_, Duration{});
  }
  /// Counts as use if it is more than it was.
  void note_gpu_time(Duration gpu_time, Time now);
  /// Present once it has been warned.
  [[nodiscard]] std::optional<Time> pause_at() const { return pause_at_; }

 private:
  Duration cpu_time_;
  Duration gpu_time_{};
  Time counted_at_;
  Time quiet_since_;
  std::optional<Time> pause_at_;
};

/// Knows how long each holder of a GPU has been quiet. Past its project's idle time an instance is
/// paused, and is woken by a visit. A job is paused only for work that waits.
class IdleTracker {
 public:
  void note_sample(const Round& round);
  /// Counts as work in an instance's run, and wakes it if it was paused for having none.
  void note_visit(JobId run, const Round& round);
  /// Fills in the jobs that are idle. With no `meter`, their nodes report their CPU time.
  void review(const platform::Executor& executor, Conditions& conditions, const Round& round);
  /// Pauses the fewest idle jobs that let the most of the plan's waiting work start. Returns
  /// whether there were any, and so whether the plan must be made again.
  bool make_way(const Plan& plan, const Round& round);

  /// Absent for what holds no GPU, and for a VM.
  [[nodiscard]] std::optional<Duration> quiet_for(JobId job, Time sampled_at) const;

  /// When a run that has been warned will be paused, unless it is used before.
  [[nodiscard]] std::optional<Time> idle_until(JobId run) const;
  [[nodiscard]] Time next_deadline(const State& state, Time now) const;

 private:
  /// Returns whether it has been warned in vain.
  bool review(const Job& job, const platform::ProcessMeter* meter, const Round& round);

  /// Of all that hold GPUs. A job on several nodes has one, by its first part, since a part that
  /// waits for a busy peer is not idle.
  std::map<JobId, Idleness> idleness_;
  Time tried_at_;
  /// By their first tasks.
  std::set<JobId> warned_arrays_;
};

}  // namespace tranche::control

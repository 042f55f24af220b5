#pragma once

#include <map>
#include <optional>

#include "control/round/round.h"
#include "model/fleet/sample.h"
#include "model/jobs/job.h"
#include "platform/executor.h"

namespace tranche::control {

/// Whether the job has been at work on any of its cards since the last look. Where the driver does
/// not say, only its CPUs can show that.
bool works_on_a_card(const Job& job, const Node& node, const Sample& sample);

/// How long one instance has been quiet. It is not stored, so a restart of the server starts it
/// afresh, which pauses nothing early.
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
  /// Present once it has been warned.
  [[nodiscard]] std::optional<Time> pause_at() const { return pause_at_; }

 private:
  Duration cpu_time_;
  Time counted_at_;
  Time quiet_since_;
  std::optional<Time> pause_at_;
};

/// Pauses the instances that have been quiet for their projects' idle times, and wakes them.
class IdleTracker {
 public:
  void note_sample(const Round& round);
  /// Counts as work in an instance's run, and wakes it if it was paused for having none.
  void note_visit(JobId run, const Round& round);
  void review(const platform::ProcessMeter& meter, const Round& round);

  /// When a run that has been warned will be paused, unless it is used before.
  [[nodiscard]] std::optional<Time> idle_until(JobId run) const;
  [[nodiscard]] Time next_deadline(const State& state, Time now) const;

 private:
  /// Of the runs that their projects would have paused.
  std::map<JobId, Idleness> idleness_;
};

}  // namespace tranche::control

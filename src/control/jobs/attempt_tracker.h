#pragma once

#include <map>

#include "control/round/round.h"
#include "platform/executor.h"

namespace tranche::control {

/// Turns the executor's news of attempts into changes: exits, steps of pauses, and limits passed.
class AttemptTracker {
 public:
  /// `executor` must outlive it.
  explicit AttemptTracker(platform::Executor& executor) : executor_(&executor) {}

  /// Only notes when attempts ended, so that nothing is charged for the time since.
  void note_exits(const State& state, Time now);
  void note_sample();
  void review(const Round& round);
  /// The jobs as they were before `review` queued them again.
  std::vector<Job> take_requeued() { return std::exchange(requeued_, {}); }
  /// Call it after a failed commit. The executor tells all of it again.
  void forget();

  /// Of the attempts that have ended, until that is recorded.
  [[nodiscard]] const std::map<JobId, Time>& exits() const { return exits_; }
  /// Whether the job has failed, and waits for the driver to say if its card did.
  [[nodiscard]] bool is_checking(JobId job) const { return exit_checks_.contains(job); }
  [[nodiscard]] bool awaits_a_sample() const {
    return !exit_checks_.empty() || !pause_checks_.empty();
  }
  [[nodiscard]] Time next_deadline(const State& state, Time now) const;

 private:
  /// A job that fails on a card is not finished until the driver has been asked for errors. Nor is
  /// one paused until it has been asked whether anything is left on the card.
  struct PendingFaultCheck {
    /// The first may have been taken before the job ended.
    int samples_left = 2;
    Time until;
  };

  void review(const Job& job, const Round& round);
  void review_parts(const JobRange& ids, const Round& round);
  void end(const Job& job, const platform::Exit& exit, const Round& round);
  bool awaits_fault_check(const Job& job, const platform::Exit& exit, const Round& round);
  /// Returns whether it changed the job.
  bool review_pause(const Job& job, const platform::JobNews& news, const Round& round);

  platform::Executor* executor_;
  /// When its first round was.
  Time watching_since_ = never;
  std::vector<Job> requeued_;
  std::map<JobId, Time> exits_;
  std::map<JobId, PendingFaultCheck> exit_checks_;
  std::map<JobId, PendingFaultCheck> pause_checks_;
};

}  // namespace tranche::control

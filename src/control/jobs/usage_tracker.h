#pragma once

#include "control/round/round.h"
#include "control/round/state_journal.h"
#include "platform/executor.h"

namespace tranche::control {

/// Adds one look at the cards, which stands for the `length` before it, to the usage of whatever is
/// called `attempt` in the sample. A cluster's nodes do the same for their pods.
void add_look(ResourceUsage& usage, const std::string& attempt, const Sample& sample,
              Duration length);

/// Keeps each running attempt's `usage` up to date. That is committed with the job's next change,
/// when a peak has grown by an eighth, and at least every few minutes. So a restart loses less of a
/// peak than the margin of any advice that rests on it.
class UsageTracker {
 public:
  /// `length` is since the sample before. It is zero if that is not known.
  void note_sample(const platform::Executor& executor, Duration length, StateJournal& journal,
                   const Round& round);

 private:
  struct Times {
    Time read_at;
    Time saved_at;
    ResourceUsage saved;
  };

  /// By attempt.
  std::map<std::string, Times> times_;
};

}  // namespace tranche::control

#pragma once

#include <set>

#include "control/round/round.h"

namespace tranche::control {

/// More than that many wait for no user, so that a dead address cannot fill the store.
inline constexpr std::ptrdiff_t most_notifications_of_a_user = 1000;

/// Turns what happens to jobs into the notifications that their owners asked for. Each is recorded
/// in the round of its cause, so that a crash loses both or neither.
class Notifier {
 public:
  /// Call it before each change to a job is applied.
  void note(const Job& job, const State& state);
  void review(const Round& round);

  /// Its owner is told whatever they asked for, if they can be reached.
  static void warn_of_idleness(const Job& job, const std::string& warning, const Round& round);

 private:
  std::set<JobId> ended_;
  std::set<JobId> preempted_;
};

}  // namespace tranche::control

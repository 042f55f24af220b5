#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "scheduler/scheduler.h"

namespace tranche::simulate {

/// A replay's waiting jobs. The front of each user's line is in the state, and the rest is a
/// backlog.
class WaitingLines {
 public:
  /// `state` must outlive it. `depth` is as `ReplaySetup::queue_depth`.
  WaitingLines(State& state, std::size_t depth)
      : state_(&state), least_depth_(std::clamp<std::size_t>(depth, 2, SIZE_MAX / 8)) {}

  /// A job, or all those of a gang, which count as `cost` together. Returns whether an older one of
  /// its user's waits that asks for the same, and for no more time.
  bool add(std::vector<Job> parts, MilliGpus cost);
  /// For one that has started, by its first job.
  void remove(const Job& first);

  /// The answer lasts until the next change.
  [[nodiscard]] std::span<const Backlog> backlogs();
  /// Of those.
  void show_more(std::size_t backlog);
  /// Call it after a plan that needed no more. Lines that were shown far back are shown less far.
  void show_less();

  [[nodiscard]] bool is_empty() const { return count_ == 0; }

 private:
  using Jobs = decltype(State::jobs);
  struct Entry {
    MilliGpus cost;
    int parts = 1;
  };
  struct Kind {
    Job sample;
    std::multiset<Duration> time_limits;
  };
  struct Line {
    std::size_t depth = 0;
    /// By its first job.
    std::map<JobId, Entry> shown;
    std::map<JobId, Entry> hidden;
    MilliGpus hidden_cost;
    /// Of shown and hidden alike, by the size of its gang and then by need.
    std::map<int, std::map<Request, Kind, ByNeed>> kinds;
  };

  Line& line_of(const Job& job);
  void fit_to_depth(Line& line);

  State* state_;
  std::size_t least_depth_;
  Jobs hidden_jobs_;
  std::size_t count_ = 0;
  std::map<std::pair<std::string, std::uint32_t>, Line> lines_;
  std::vector<Backlog> backlogs_;
  std::vector<Line*> lines_of_backlogs_;
};

}  // namespace tranche::simulate

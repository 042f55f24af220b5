#pragma once

#include "control/round/snapshot.h"
#include "platform/workload_source.h"

namespace tranche::control {

/// Keeps the store and the platform in step with the state, a round at a time. It has no thread and
/// no clock. Starting it on a store that a crash left behind takes no special step.
class Controller : public Snapshot {
 public:
  /// `store` and `executor` must outlive it.
  Controller(Node fleet, Settings settings, store::Store& store, platform::Executor& executor)
      : Snapshot(std::move(fleet), std::move(settings), store, executor) {}

  /// Must succeed before `record`. It reads the store at first, and again after a failed commit.
  Result<> load();
  /// Takes effect in `state()` now, and is committed by the next `settle`.
  void record(Change change);
  [[nodiscard]] std::span<const Change> uncommitted() const { return journal_.uncommitted(); }

  /// Takes in the platform's news, if it has any. `source` may be null.
  void look(platform::Inventory& inventory, platform::WorkloadSource* source, Time now);
  void observe(platform::FleetSnapshot snapshot, Time now);
  void observe(DiskUse use) { disks_.observe(std::move(use)); }
  /// Whether shares can be held to their size here. Until this is called, they wait.
  void judge_guard(const Result<>& proof);
  /// Lets a job that is paused on a card of that model resume on another.
  void allow_moves_on(const std::string& model);
  void note_visit(JobId run, Time now) { idle_.note_visit(run, round_at(now)); }
  /// Call it before a round's commands, so that one which posts charges does not charge a job for
  /// the time since it ended. After a crash or a full disk that can be long.
  void note_exits(Time now) {
    judge_cards(now);
    attempts_.note_exits(state(), now);
  }

  /// Ends what must end, starts what can, commits, and only then has the executor act. If it fails,
  /// all that was recorded since the last one is undone.
  Result<> settle(Time now);
  /// When `settle` is due if nothing happens before.
  [[nodiscard]] Time next_deadline(Time now) const;

 private:
  Round round_at(Time now);
  void decide(const Round& round);
  /// Brings the conditions of the cards, and their windows, up to date.
  void judge_cards(Time now);
  void note_unpausable();
  void review_instances(Time now);
  void start_and_evict(Time now);
  void keep_stops(const State& uncommitted, Time now);
  void act(platform::Desired::Commit commit, Time now);

  /// The last time that it was told.
  Time judged_at_;
};

}  // namespace tranche::control

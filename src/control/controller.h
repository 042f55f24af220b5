#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/sample.h"
#include "runtime/runtime.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

namespace tranche::control {

/// Holds the state, and keeps the store and the machine in step with it. It has no thread and no
/// clock. Starting it on a store that a crash left behind takes no special step.
class Controller {
 public:
  /// `store` and `runtime` must outlive it.
  Controller(Node node, Bytes outside_tolerance, store::Store& store, runtime::Runtime& runtime);

  /// Must succeed before `record`. It reads the store at first, and again after a failed commit.
  Result<> load();

  /// Takes effect in `state()` now, and is committed by the next `settle`.
  void record(Change change);
  void observe(Sample sample, Time now);
  /// Whether shares can be held to their size here. Until this is called, they wait.
  void judge_guard(const Result<>& proof);

  /// Ends what must end, starts what can, commits, and only then acts on the machine. If it fails,
  /// all that was recorded since the last one is undone.
  Result<> settle(Time now);

  /// When `settle` is due if nothing happens before.
  [[nodiscard]] Time next_deadline(Time now) const;
  /// Whether a decision hangs on how the cards are being used.
  [[nodiscard]] bool needs_fresh_samples() const;

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] const Sample& sample() const { return sample_; }
  [[nodiscard]] const Conditions& conditions() const { return conditions_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// Why the last commit failed, if it did.
  [[nodiscard]] const std::optional<Error>& store_trouble() const { return store_trouble_; }

  /// By id, or by the name of one of the caller's own. Finished jobs are found too.
  [[nodiscard]] Result<Job> find_job(const Caller& caller, const std::string& id_or_name) const;
  /// Those that the caller may see.
  [[nodiscard]] Result<std::vector<Job>> find_jobs(const Caller& caller,
                                                   store::JobQuery query) const;

 private:
  [[nodiscard]] std::optional<Job> reviewed(const Job& job, Time now) const;
  void decide(Time now);
  Result<> undo_uncommitted(Time now);
  void act(Time now);

  Node node_;
  store::Store* store_;
  runtime::Runtime* runtime_;
  State state_;
  bool loaded_ = false;
  std::vector<Change> uncommitted_;
  std::optional<Error> store_trouble_;
  Sample sample_;
  /// By card: since when outside processes have held more than is tolerated.
  std::vector<std::optional<Time>> outside_since_;
  Time sampled_at_;
  Conditions conditions_;
  Plan plan_;
  Time next_sweep_;
};

}  // namespace tranche::control

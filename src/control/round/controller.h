#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "billing/funds.h"
#include "control/fleet/fleet_snapshot.h"
#include "control/fleet/history.h"
#include "control/fleet/loads.h"
#include "control/instances/idleness.h"
#include "control/projects/disk_quotas.h"
#include "control/round/planner.h"
#include "control/round/settings.h"
#include "model/fleet/sample.h"
#include "platform/local/runtime.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

namespace tranche::control {

/// Counts that grow whenever something changes.
struct Revisions {
  /// By the kind of `Change`.
  std::array<std::uint64_t, std::variant_size_v<Change>> changes{};
  std::uint64_t samples = 0;
};

/// Holds the state, and keeps the store and the machine in step with it. It has no thread and no
/// clock. Starting it on a store that a crash left behind takes no special step.
class Controller {
 public:
  /// `store` and `runtime` must outlive it. A `node` that is a cluster has no cards of its own.
  Controller(Node node, const Settings& settings, store::Store& store, local::Runtime& runtime);

  /// Must succeed before `record`. It reads the store at first, and again after a failed commit.
  Result<> load();

  /// Call it before a round's commands, so that one which posts charges does not charge a job for
  /// the time since it ended. After a crash or a full disk that can be long.
  void note_exits(Time now);
  /// An instance whose missing disks have been put back can start again.
  void note_returned_disks();

  /// Takes effect in `state()` now, and is committed by the next `settle`.
  void record(Change change);
  void observe(Sample sample, Time now);
  /// In place of that, for a cluster.
  void observe(FleetSnapshot snapshot, Time now);
  void observe(DiskUse use) { disks_.observe(std::move(use)); }
  /// Whether shares can be held to their size here. Until this is called, they wait.
  void judge_guard(const Result<>& proof);
  /// Counts as work in an instance's run, and wakes it if it was paused for having none.
  void note_visit(JobId run, Time now);

  /// Ends what must end, starts what can, commits, and only then acts on the machine. If it fails,
  /// all that was recorded since the last one is undone.
  Result<> settle(Time now);

  /// When `settle` is due if nothing happens before.
  [[nodiscard]] Time next_deadline(Time now) const;
  /// Whether a decision hangs on how the cards are being used.
  [[nodiscard]] bool needs_fresh_samples() const;
  /// Whether one is held up until the next sample.
  [[nodiscard]] bool awaits_a_sample() const {
    return !inquests_.empty() || !pause_inquests_.empty();
  }
  /// By card. Absent while the state is not known.
  [[nodiscard]] std::optional<std::vector<CardTenants>> tenants() const;
  /// What a running job holds in memory now, or why it cannot be paused.
  [[nodiscard]] Result<Footprint> measure(const Job& job) const;
  /// When an instance's run that has been warned will be paused, unless it is used before.
  [[nodiscard]] std::optional<Time> idle_until(JobId run) const;
  [[nodiscard]] billing::Books books(Time now) const;
  /// What a project was to be told of its credits or GPU-hours in the last round. May be empty.
  [[nodiscard]] std::string warning_about(const std::string& project) const;
  /// Those that are not in the store yet.
  [[nodiscard]] const std::vector<Reading>& readings() const { return readings_; }
  /// By project, since the server started.
  [[nodiscard]] const std::map<std::string, Waits>& waits() const { return waits_; }
  [[nodiscard]] std::span<const Change> uncommitted() const { return uncommitted_; }
  [[nodiscard]] const Revisions& revisions() const { return revisions_; }

  /// False while the store cannot be read, and the state is blank.
  [[nodiscard]] bool is_loaded() const { return loaded_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return cluster_.nodes(); }
  [[nodiscard]] const NodeIndex& cluster() const { return cluster_; }
  /// The server, or the whole cluster as one. `sample` and `conditions` follow its cards.
  [[nodiscard]] const Node& node() const { return whole_ ? *whole_ : cluster_.nodes().front(); }
  /// Empty on one server.
  [[nodiscard]] const std::vector<NodeInfo>& sites() const { return sites_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Sample& sample() const { return sample_; }
  [[nodiscard]] const Conditions& conditions() const { return conditions_; }
  [[nodiscard]] const DiskQuotas& disks() const { return disks_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] SchedulerInput scheduler_input(Time now) const {
    return {state_, cluster_, conditions_, workload_profile_, settings_.policy, now};
  }
  /// For finding jobs that have finished.
  [[nodiscard]] store::Store& store() const { return *store_; }
  /// Why the last commit failed, if it did.
  [[nodiscard]] const std::optional<Error>& store_trouble() const { return store_trouble_; }

 private:
  /// After that, the driver is taken not to answer.
  static constexpr Duration longest_silence = std::chrono::seconds(10);

  /// A job that fails on a card is not finished until the driver has been asked for errors. Nor is
  /// one paused until it has been asked whether anything is left on the card.
  struct PendingFaultCheck {
    /// The first may have been taken before the job ended.
    int samples_left = 2;
    Time until;
  };

  [[nodiscard]] bool awaits_inquest(const Job& job, const local::Exit& exit, Time now);
  void adopt_geometries();
  void judge_conditions();
  void heed_the_driver(Time now);
  void review(const Job& job, Time now);
  void review_instances(Time now);
  [[nodiscard]] int free_port(Time now) const;
  void decide(Time now);
  void make_plan(Time now);
  Result<> undo_uncommitted(Time now);
  void act(Time now);
  void act_on_attempt(const Job& job, Time now);
  // In controller_pauses.cpp.
  [[nodiscard]] Footprints measure_evicted() const;
  /// Returns whether it changed the job.
  bool review_pause(const Job& job, const Pause& pause, Time now);
  void review_idleness(Time now);
  void review_idleness(const Job& job, Duration idle_time, Time now);
  [[nodiscard]] Time next_look_at_pauses(Time now) const;
  void count_recent_use(const Job& job, Time until);
  // In controller_books.cpp.
  void measure_open_charges(Duration length);
  void judge_funds(Time now);
  void stop_unfunded(const Job& job, const Error& why, Time now);
  void keep_books(Time now);

  /// On a cluster, the first node stands for it, and for any node that has left.
  NodeIndex cluster_;
  Planner planner_;
  std::optional<Node> whole_;
  std::vector<NodeInfo> sites_;
  std::map<std::string, std::string> closed_nodes_;
  Settings settings_;
  store::Store* store_;
  local::Runtime* runtime_;
  State state_;
  bool loaded_ = false;
  std::vector<Change> uncommitted_;
  Revisions revisions_;
  std::optional<Error> store_trouble_;
  /// Jobs as they were before they were queued again, until their sandboxes are removed.
  std::vector<Job> requeued_;

  Sample sample_;
  Time sampled_at_;
  /// By card, as the samples alone have them.
  std::vector<CardCondition> observed_;
  /// By card: since when outside processes have held more than is tolerated.
  std::vector<std::optional<Time>> outside_since_;
  /// With their cards, until what follows from them is committed.
  std::vector<std::pair<std::size_t, Xid>> xids_;
  /// Of the attempts that have ended, until that is recorded.
  std::map<JobId, Time> exits_;
  std::map<JobId, PendingFaultCheck> inquests_;
  std::map<JobId, PendingFaultCheck> pause_inquests_;
  /// Of the runs that their projects would have paused.
  std::map<JobId, Idleness> idleness_;
  Conditions conditions_;
  /// When its first round was.
  Time watching_since_ = never;

  DiskQuotas disks_;
  Loads loads_;
  billing::FundsByProject funds_;
  std::vector<Reading> readings_;
  Time last_reading_;
  /// When the readings were last stored, and the open charges last noted who was there.
  Time recorded_at_ = never;
  std::map<std::string, Waits> waits_;

  Workload workload_;
  WorkloadProfile workload_profile_;
  Plan plan_;
  Time next_sweep_;
  Time contexts_swept_at_;
};

}  // namespace tranche::control

#pragma once

#include "control/billing/metering.h"
#include "control/fleet/card_health.h"
#include "control/jobs/attempt_tracker.h"
#include "control/jobs/idle_tracker.h"
#include "control/jobs/notifier.h"
#include "control/jobs/usage_tracker.h"
#include "control/projects/disk_quotas.h"
#include "control/round/planner.h"
#include "control/round/settings.h"
#include "control/round/state_journal.h"

namespace tranche::control {

/// All that the controller knows, to be read and never changed. Routes and commands get nothing
/// else of it. It copies nothing, so it holds still only while the service's lock is held.
class Snapshot {
 public:
  /// False while the store cannot be read, and the state is blank.
  [[nodiscard]] bool is_loaded() const { return journal_.is_loaded(); }
  [[nodiscard]] const State& state() const { return journal_.state(); }
  [[nodiscard]] const Revisions& revisions() const { return journal_.revisions(); }
  /// For finding jobs that have finished.
  [[nodiscard]] store::Lookup& store() const { return journal_.store(); }
  /// Why the last commit failed, if it did.
  [[nodiscard]] const std::optional<Error>& store_trouble() const { return journal_.trouble(); }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  [[nodiscard]] const NodeIndex& cluster() const { return cards_.nodes(); }
  [[nodiscard]] const std::vector<Node>& nodes() const { return cluster().nodes(); }
  /// All the nodes as one. `sample` and `conditions` follow its cards.
  [[nodiscard]] const Node& node() const { return cluster().whole(); }
  [[nodiscard]] const std::vector<NodeInfo>& sites() const { return cards_.latest().sites; }
  [[nodiscard]] const Sample& sample() const { return cards_.latest().sample; }
  [[nodiscard]] Time sampled_at() const { return cards_.sampled_at(); }
  [[nodiscard]] const Conditions& conditions() const { return conditions_; }
  [[nodiscard]] const DiskQuotas& disks() const { return disks_; }
  /// By card. Absent while the state is not known.
  [[nodiscard]] std::optional<std::vector<CardTenants>> tenants() const;
  /// Whether a decision hangs on how the cards are being used.
  [[nodiscard]] bool needs_fresh_samples() const;

  [[nodiscard]] const Plan& plan() const { return planner_.plan(); }
  [[nodiscard]] SchedulerInput scheduler_input(Time now) const {
    return {state(), cluster(), conditions_, planner_.profile(),   settings_.policy,
            now,     nullptr,   nullptr,     &planner_.run_times()};
  }
  /// When a job that waits would start or resume, if every job ran to its time limit.
  [[nodiscard]] std::optional<Time> expected_start(JobId job, Time now) const {
    return planner_.expected_start(job, scheduler_input(now));
  }

  [[nodiscard]] const AttemptTracker& attempts() const { return attempts_; }
  [[nodiscard]] std::optional<Time> idle_until(JobId run) const { return idle_.idle_until(run); }
  [[nodiscard]] std::optional<Duration> quiet_for(JobId job) const {
    return idle_.quiet_for(job, sampled_at());
  }
  /// Of host memory. Of a pod that is not paused, the most that it has had.
  [[nodiscard]] Bytes memory_of(const Job& job) const;
  /// What a running job holds in memory now, or why it cannot be paused.
  [[nodiscard]] Result<Footprint> measure(const Job& job) const {
    return footprint_with(job, memory_of(job));
  }
  [[nodiscard]] bool can_pause(const Job& job) const { return footprint_with(job, {}).has_value(); }

  [[nodiscard]] const Metering& metering() const { return metering_; }
  [[nodiscard]] billing::Books books(Time now) const;
  /// What a project was to be told of its credits or GPU-hours in the last round. May be empty.
  /// With a `user`, their own budget comes first.
  [[nodiscard]] std::string warning_about(const std::string& project,
                                          const std::string& user = "") const;

 private:
  friend class Controller;

  Snapshot(Node fleet, Settings settings, store::Store& store, platform::Executor& executor);

  [[nodiscard]] Result<Footprint> footprint_with(const Job& job, Bytes on_host) const;

  Settings settings_;
  platform::Executor* executor_;
  StateJournal journal_;
  CardHealth cards_;
  AttemptTracker attempts_;
  IdleTracker idle_;
  UsageTracker usage_;
  Notifier notifier_;
  DiskQuotas disks_;
  Metering metering_;
  Planner planner_;
  /// Each part fills in its own.
  Conditions conditions_;
};

}  // namespace tranche::control

#pragma once

#include <map>
#include <vector>

#include "billing/funds.h"
#include "control/fleet/history.h"
#include "control/round/round.h"
#include "control/round/state_journal.h"

namespace tranche::control {

/// Charges for what is held, stops what cannot be paid for, and keeps the history of use.
class Metering {
 public:
  /// Adds what the latest sample shows to the open charges, as their use over `length`.
  static void measure(const Snapshot& view, Duration length, StateJournal& journal);
  /// Fills in the projects and members that have run out, and stops their work.
  void judge_funds(Conditions& conditions, const Round& round);
  void keep_books(Conditions& conditions, const Round& round);
  void note_start(const Job& job, Time now) {
    waits_[job.spec.project].add(now - job.waits_since());
  }

  [[nodiscard]] const billing::FundsByProject& funds() const { return funds_; }
  [[nodiscard]] const billing::FundsByMember& members_funds() const { return members_funds_; }
  /// When a warning or a stop is next due.
  [[nodiscard]] Time next_deadline(std::span<const Duration> warn_at, Time now) const;
  /// Those that are not in the store yet.
  [[nodiscard]] const std::vector<Reading>& readings() const { return readings_; }
  /// By project, since the server started.
  [[nodiscard]] const std::map<std::string, Waits>& waits() const { return waits_; }

 private:
  static void stop_all_unfunded(const Conditions& conditions, const Round& round);

  billing::FundsByProject funds_;
  billing::FundsByMember members_funds_;
  std::vector<Reading> readings_;
  Time last_reading_;
  /// When the readings were last stored, and the open charges last noted who was there.
  Time recorded_at_ = never;
  std::map<std::string, Waits> waits_;
};

}  // namespace tranche::control

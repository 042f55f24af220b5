#pragma once

#include "control/round/round.h"
#include "platform/inventory.h"

namespace tranche::control {

/// After that, the driver is taken not to answer.
inline constexpr Duration longest_silence = std::chrono::seconds(10);

/// The latest snapshot of the nodes, and what it and the state mean for each card.
class CardHealth {
 public:
  explicit CardHealth(Node fleet);

  void observe(platform::FleetSnapshot snapshot, Time now);
  /// Fills in which cards and nodes take work.
  void judge(const State& state, Conditions& conditions) const;
  /// Takes cards out of service for their errors, and tells the jobs that are on them.
  void heed_errors(const Round& round) const;
  /// Call it once what follows from them has been committed.
  void forget_errors() { xids_.clear(); }
  /// Returns whether the driver has been silent for too long, and then no card takes work.
  bool note_silence(Time now);

  [[nodiscard]] const NodeIndex& nodes() const { return nodes_; }
  [[nodiscard]] const platform::FleetSnapshot& latest() const { return latest_; }
  [[nodiscard]] Time sampled_at() const { return sampled_at_; }

 private:
  NodeIndex nodes_;
  platform::FleetSnapshot latest_;
  Time sampled_at_;
  /// With their cards.
  std::vector<std::pair<std::size_t, Xid>> xids_;
};

}  // namespace tranche::control

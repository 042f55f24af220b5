#pragma once

#include <optional>
#include <string>

#include "core/quantity.h"
#include "model/fleet/node.h"

namespace tranche {

/// A hardware error that keeps a card from work until it has tested well.
struct HardwareFault {
  /// 0 if it was that a partition could not be cut.
  int xid = 0;
  Time at;
  Time test_at;
};

/// What is remembered of a card, or of a node, beyond what the driver says of it now.
struct Maintenance {
  /// A card's UUID, `this_node`, or on a cluster a `subject_of_node`.
  std::string subject;
  /// Who took it out of service, and why.
  std::optional<std::string> drained;
  std::optional<HardwareFault> hardware_fault;
  /// The hardware faults and failed tests since it last went long without one. Each doubles the
  /// wait for the next test, so that a flaky card does not eat job after job.
  int strikes = 0;
  Time last_strike;
  /// Its errors up to then have been dealt with, though the kernel's log still has them.
  Time heard_until;
};

inline constexpr const char* this_node = "node";

inline std::string subject_of_node(const std::string& name) {
  return "node/" + name;
}

/// A server that is alone can be renamed, so its own has no name in it.
inline std::string subject_of_node(const Node& node) {
  return node.can(Capability::multi_node) ? subject_of_node(node.name) : this_node;
}

}  // namespace tranche

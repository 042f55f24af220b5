#pragma once

// Draining and resuming are for administrators. With no `card` they are for the whole node.

#include <optional>
#include <string>
#include <vector>

#include "control/round/snapshot.h"

namespace tranche::control {

struct NodePart {
  const Node* node = nullptr;
  /// What the node's own Maintenance is kept under.
  std::string subject;
  std::optional<std::int64_t> card;
};

Result<NodePart> find_part(const Snapshot& snapshot, const std::string& node,
                           std::optional<std::int64_t> card);

/// It takes no new work, and its jobs go on.
Result<Maintenance> drain(const Caller& caller, const NodePart& part, const std::string& reason,
                          const State& state);

/// For a card it also sets aside any hardware fault, without waiting for a test. A node's cards are
/// left as they are.
Result<Maintenance> resume(const Caller& caller, const NodePart& part, const State& state,
                           Time now);

}  // namespace tranche::control

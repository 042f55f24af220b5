#pragma once

// Both are for administrators. With no `card` they are for the whole node.

#include <optional>
#include <string>
#include <vector>

#include "model/state.h"

namespace tranche::control {

struct NodePart {
  std::string node;
  std::optional<std::int64_t> card;
};

/// It takes no new work, and its jobs go on.
Result<Upkeep> drain(const Caller& caller, const NodePart& part, const std::string& reason,
                     const State& state, const Node& node);

/// For a card it also sets aside any verdict, without waiting for a test. A drained node's cards
/// are left as they are; for any other node it does every card.
Result<std::vector<Upkeep>> resume(const Caller& caller, const NodePart& part, const State& state,
                                   const Node& node);

}  // namespace tranche::control

#pragma once

// How far each slice is really kept from its neighbours.

#include <map>
#include <string>
#include <vector>

#include "control/round/settings.h"
#include "model/fleet/sample.h"
#include "model/state.h"
#include "scheduler/capacity/pacing.h"

namespace tranche::control {

/// By card index.
using PacedShares = std::map<std::size_t, std::vector<Contender>>;

/// The running shares of each card that has several, or a strict one.
PacedShares shares_to_pace(const State& state, const Node& node, const Settings& settings);

struct Isolation {
  /// "card", "hardware" or "capped".
  const char* memory;
  /// "card", "hardware", "weighted", "capped" or "none".
  const char* compute;
  std::string in_words;
};

Isolation isolation_of(const Job& job, const Slice& slice, const Node& node, const Sample& sample,
                       const Settings& settings);

/// Refuses a strict cap that could not be held to.
Result<> check_cap_would_hold(const Request& request, const Node& node, const Sample& sample,
                              const Settings& settings);

}  // namespace tranche::control

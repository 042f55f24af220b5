#pragma once

#include <functional>

#include "scheduler/scheduler.h"

namespace tranche::control {

class Snapshot;

/// What the controller gives each of its parts during a round.
struct Round {
  const Snapshot& view;
  const State& state;
  Time now;
  /// The change is in `state` by the time that this returns.
  std::function<void(Change)> record;
};

}  // namespace tranche::control

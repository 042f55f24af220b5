#pragma once

#include <map>
#include <span>
#include <vector>

#include "model/node.h"
#include "model/state.h"
#include "scheduler/wait.h"

namespace tranche {

struct Start {
  JobId job{};
  Grant grant;
};

/// Every queued job is in exactly one of the two.
struct Plan {
  std::vector<Start> starts;
  std::map<JobId, Wait> waits;
};

/// What the cards are like now, beyond what the state says.
struct Conditions {
  /// By card index.
  std::vector<CardCondition> cards;
  /// How much of a card outside processes may hold before it stops being offered whole.
  Bytes outside_tolerance;
  /// Why shares cannot be held to their size on this node, if they cannot.
  std::optional<Error> shares_refused;
  /// That is still to be found out. Shares keep their turn, which leaves room for the probe.
  bool guard_unproved = false;
};

/// Goes down the queue from the oldest job. One that cannot start keeps what it waits for, its
/// part of its project's limit and its cards, from the jobs behind it. They may use the rest.
///
/// `newcomer`, if given, is planned as though it had joined the end of the queue.
Plan schedule(const State& state, const Node& node, const Conditions& conditions,
              const Job* newcomer = nullptr);

}  // namespace tranche

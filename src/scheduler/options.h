#pragma once

#include <vector>

#include "core/result.h"
#include "model/node.h"
#include "model/state.h"

namespace tranche {

/// One way to serve a request: cards that are alike, and enough of them if all were idle.
struct Option {
  std::string model;
  /// Card indexes.
  std::vector<std::size_t> cards;
  /// What the job would count against its project.
  MilliGpus cost;
};

/// The ways in which the job could run on an idle node, within its project's limits, from the
/// smallest card to the largest. A job that wants no GPU has one, with no cards.
///
/// Fails for a job that could never run, which is therefore refused rather than queued.
Result<std::vector<Option>> options_for(const Job& job, const State& state, const Node& node);

}  // namespace tranche

#pragma once

#include <span>
#include <vector>

#include "model/fleet/sample.h"
#include "model/state.h"

namespace tranche::control {

/// A larger cluster has the history of its projects alone.
inline constexpr std::size_t most_cards_in_history = 256;

/// One for each card, and for each job and project that has a slice.
std::vector<Reading> readings_of(const State& state, const Node& node, const Sample& sample,
                                 Time now);

/// How long jobs have waited for their starts, as a histogram.
struct Waits {
  /// In seconds.
  static constexpr std::array<int, 8> bounds{1, 10, 60, 600, 3600, 14'400, 86'400, 604'800};

  /// How many waited for no longer than each.
  std::array<std::int64_t, bounds.size()> within{};
  std::int64_t count = 0;
  Duration total{};

  void add(Duration wait);
};

}  // namespace tranche::control

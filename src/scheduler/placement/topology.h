#pragma once

#include "scheduler/capacity/node_index.h"

namespace tranche {

struct LinkedCards {
  CardSet cards = 0;
  /// The slowest path between two of them.
  Link slowest = Link::self;
};

/// The `count` cards of `among` with the fastest paths between them. A single card is one that is
/// far from the rest, so that close ones stay free together.
LinkedCards best_linked(const NodeIndex& cluster, std::size_t node, CardSet among, int count);

}  // namespace tranche

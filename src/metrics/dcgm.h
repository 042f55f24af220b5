#pragma once

#include <map>

#include "metrics/exposition.h"
#include "model/fleet/sample.h"

namespace tranche::metrics {

struct CardLook {
  const Node& node;
  std::size_t index = 0;
  /// Null if the card does not answer.
  const CardSample* sample = nullptr;
  /// The one that has it out of service, or 0.
  int xid = 0;
  /// More labels: for the card, and for its partitions by their starts.
  Exposition::Labels holder;
  std::map<int, Exposition::Labels> partition_holders;
};

/// A card's figures, under the names and labels that NVIDIA's dcgm-exporter gives them.
void add_dcgm(Exposition& out, const CardLook& look);

}  // namespace tranche::metrics

#pragma once

#include <cstdint>

#include "core/quantity.h"

namespace tranche {

/// `best_fit` is a baseline for the simulator.
enum class Packing : std::uint8_t { learned, best_fit };

/// The operator's choices. deploy/tranche.toml explains all but the last.
struct Policy {
  Duration min_run_time = std::chrono::minutes(10);
  Duration half_life = std::chrono::days(7);
  Duration longest_eviction_grace = std::chrono::minutes(2);
  Duration longest_loss = std::chrono::hours(1);
  bool pause = true;
  Packing packing = Packing::learned;
};

}  // namespace tranche

#pragma once

// The commands that need no server.

#include <cstdint>
#include <optional>
#include <string>

#include "core/result.h"

namespace tranche::cli {

/// A path that is empty was not given.
struct SimulateOptions {
  std::string policy = "tranche";
  std::string report;

  std::string nodes;
  std::string pods;
  std::string placements;
  std::optional<int> inflate;
  std::uint64_t seed = 0;

  std::string jobs;
  std::string projects;
  int gpus = 0;
  int node_gpus = 8;
  std::string node_cpus;
  std::string node_memory;
  std::string card_memory;
  std::optional<int> shards_of_a_card;
  std::size_t queue_depth = 0;
  bool pauses = true;
  bool moves_paused = false;
  std::optional<int> most_cards_paused;
  std::optional<int> percent_of_memory_used;
  std::string checkpoint_every;
  bool compares = true;
  std::optional<bool> lending;
  std::string min_run_time;
  std::string half_life;
  std::string date_order;
};

Result<> simulate_pack(const SimulateOptions& options, bool json);
Result<> simulate_replay(const SimulateOptions& options, bool json);

}  // namespace tranche::cli

#pragma once

// Slurm's lists of trackable resources, such as "cpu=8,mem=64G,node=1,gres/gpu=2".

#include <optional>
#include <string_view>

#include "core/quantity.h"
#include "core/result.h"

namespace tranche::simulate {

inline constexpr int most_gpus_of_a_job = 100'000;

struct Tres {
  /// Less than 1 for one MIG partition, or for a part of a card by MPS or by shards.
  MilliGpus gpus;
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  int nodes = 1;
  /// It has shards, and `shards_of_a_card` was absent.
  bool has_unknown_shards = false;
};

/// It reads the older "gpu:a100:2" too. An error's message goes on from the name of the cell.
Result<Tres> read_tres(std::string_view list, std::optional<int> shards_of_a_card);

}  // namespace tranche::simulate

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche::advisor {

/// More than any model has, and little enough that no estimate overflows.
inline constexpr std::int64_t most_parameters = 100'000'000'000'000;

/// What decides how much memory a model needs.
struct Model {
  /// As its files name it. May be empty.
  std::string architecture;
  /// "config" or "tensors".
  const char* counted_from = "config";
  std::int64_t parameters = 0;
  /// The inputs and outputs of its linear layers, added up. LoRA adds that many for each rank.
  std::int64_t linear_edges = 0;
  /// What each token adds to the KV cache. Absent if that is not known.
  std::optional<std::int64_t> cached_per_token;
  std::optional<std::int64_t> longest_context;
  /// The size of its tensors, where those are quantised already.
  std::optional<Bytes> quantised_size;
  /// What these figures leave out, or take as given.
  std::vector<std::string> caveats;
};

}  // namespace tranche::advisor

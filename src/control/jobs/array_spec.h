#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/result.h"

namespace tranche::control {

inline constexpr std::size_t most_tasks = 10'000;

struct ArraySpec {
  /// From the lowest, each once.
  std::vector<std::int64_t> indexes;
  std::optional<int> most_at_once;
};

/// As Slurm has it: "0-99", "1,3,5-7", "0-15:4", each perhaps with "%8" for how many run at once.
Result<ArraySpec> parse_array(std::string_view text);

}  // namespace tranche::control

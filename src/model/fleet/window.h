#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche {

/// A time in which some cards are one project's alone, or nobody's.
struct Window {
  std::string name;
  /// Empty for a planned drain.
  std::string project;
  Time start;
  Duration duration{};
  bool is_weekly = false;
  /// The zone in which it keeps its hour. Empty means the server's.
  std::string zone;
  /// What a reservation asked for.
  int gpus = 0;
  std::optional<std::string> gpu_model;
  /// What a drain is of: a node, or that card of it.
  std::string node;
  std::optional<std::int64_t> card;
  std::string reason;
  /// The UUIDs of those that it keeps. None for a drain of a whole node.
  std::vector<std::string> cards;
  std::string created_by;
  Time created_at;

  [[nodiscard]] bool is_drain() const { return project.empty(); }
};

}  // namespace tranche

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche {

struct GpuProcess {
  int pid = 0;
  /// The driver's figure, which leaves managed memory out.
  Bytes memory;
  /// Managed memory that it has mapped, and so may have on the card.
  Bytes managed;
  /// The attempt whose sandbox it is in. Empty for a process outside Tranche.
  std::string attempt;
  /// Absent, and empty, where the process is not visible from the server.
  std::optional<std::uint32_t> uid;
  std::string program;
};

/// One look at a card.
struct CardSample {
  /// Why it can take no work, if it cannot.
  std::optional<std::string> fault;
  Bytes used;
  std::optional<int> utilization_percent;
  std::vector<GpuProcess> processes;

  /// Memory in use that the driver puts down to no process: managed memory, mostly.
  [[nodiscard]] Bytes unattributed() const {
    Bytes attributed;
    for (const auto& process : processes) attributed += process.memory;
    return left_of(used, attributed);
  }
};

/// By card index.
using Sample = std::vector<CardSample>;

}  // namespace tranche

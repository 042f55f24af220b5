#pragma once

// The published policies that Tranche's own is measured against, as their authors score them.

#include <optional>
#include <span>
#include <vector>

#include "scheduler/placement/ranking.h"
#include "simulate/openb.h"

namespace tranche::simulate {

class Baseline {
 public:
  /// Best fit: the node that is left with the least CPU and GPU, and then the tightest card.
  /// `node_order` has a number for each node. Of equal scores, the lowest wins.
  Baseline(const Room& room, std::vector<std::size_t> node_order)
      : room_(&room), node_order_(std::move(node_order)) {}

  /// Makes it fragmentation gradient descent (Weng et al., USENIX ATC 2023), which is told
  /// beforehand the commonest shapes that cover 95% of `pods`.
  void descend_on(std::span<const Pod> pods);

  std::optional<Spot> place(const Shape& shape);

 private:
  struct Typical {
    MilliCpus cpus;
    int count = 0;
    /// Thousandths of each card.
    int part = 0;
    std::vector<bool> kinds;
    double frequency = 0;
  };
  struct Choice {
    /// In whole points, and the higher wins.
    int points = 0;
    CardSet cards = 0;
  };

  [[nodiscard]] double fragments(std::size_t kind, MilliCpus cpus, std::span<const int> gaps) const;
  [[nodiscard]] std::optional<Choice> choose(std::size_t node, const Shape& shape,
                                             const Option& option) const;

  const Room* room_;
  std::vector<std::size_t> node_order_;
  std::vector<Typical> typical_;
  Rankings rankings_;
};

}  // namespace tranche::simulate

#pragma once

#include <optional>
#include <vector>

#include "scheduler/capacity/room.h"
#include "scheduler/explain/wait.h"

namespace tranche {

/// Says in numbers what a job that fits nowhere lacks. It remembers what it finds of the cards.
class Shortages {
 public:
  explicit Shortages(const Room& room) : room_(&room) {}

  WaitCause of(const Shape& shape);
  /// Call it when room has been kept.
  void forget() { known_.clear(); }

 private:
  struct Finding {
    CardsBusy cards;
    /// Of the nodes whose cards would do, the one with the most CPUs free.
    std::optional<std::size_t> node;
    std::size_t option = 0;
  };

  [[nodiscard]] bool has_cards(std::size_t node, const Option& option) const;
  [[nodiscard]] Finding look(const Shape& shape) const;

  const Room* room_;
  /// By `Shape::cards_id`.
  std::vector<std::optional<Finding>> known_;
};

}  // namespace tranche

#pragma once

#include <map>

#include "scheduler/conditions.h"
#include "tests/simulation/world.h"

namespace tranche::simulation {

/// Checks that an owner gets its quota. docs/explanation/scheduling.md has the promise. This works
/// out who is owed a start from the stored jobs alone, with none of the scheduler's code.
class GuaranteeCheck {
 public:
  explicit GuaranteeCheck(const Node& node) : node_(&node) {}

  /// Call it after each round that was committed. `conditions` say only which cards take work, who
  /// can pay, and when windows come.
  void check(const State& stored, const Conditions& conditions, Time now, Counts& counts);

 private:
  struct Debt {
    Time since;
    int rounds = 0;
    /// Of those, the last ones in which no job was on its way off its cards.
    int idle_rounds = 0;
  };

  const Node* node_;
  std::map<JobId, Debt> debts_;
};

}  // namespace tranche::simulation

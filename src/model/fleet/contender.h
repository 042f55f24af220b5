#pragma once

#include <string>

namespace tranche {

/// A share, and what it has of its card's time.
struct Contender {
  std::string attempt;
  /// The part of the time that it is due, from 0 to 1.
  double weight = 0;
  /// Whether it may have no more than that, even of an idle card.
  bool strict = false;
  /// The part that it has had of late, by the driver's rough figure.
  double use = 0;
  /// How many of its processes had any of that.
  int processes = 1;
  /// False for a share on several cards. Freezing it for one would stall it on all, and leave its
  /// kernels there spinning as they wait for each other.
  bool may_be_held = true;
};

}  // namespace tranche

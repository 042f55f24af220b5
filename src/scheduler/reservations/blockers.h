#pragma once

#include <span>

#include "scheduler/capacity/accounts.h"

namespace tranche {

/// The cards of one node that a job of several whole cards could wait for, and who is on them.
///
/// Kept cards stand idle from when one of those jobs ends until the last does. So one job of eight
/// cards is better to wait for than three of one. And a job that has run long is likely to go on.
struct Blockers {
  CardSet cards = 0;
  int jobs = 0;
  /// Grows, ever more slowly, with how long each had run.
  double age = 0;
};

/// Ages are taken at `asked_at`, when the waiting job came. If they changed while it waited, it
/// could be sent from node to node for ever.
Blockers fewest_blockers(int count, CardSet among, std::span<Tenant* const> tenants, Time asked_at);

}  // namespace tranche

#pragma once

// Setting room aside for a job that waits, so that later jobs cannot starve it.

#include <optional>

#include "scheduler/capacity/accounts.h"
#include "scheduler/placement/packer.h"
#include "scheduler/queue/queue.h"

namespace tranche {

struct Reservation {
  std::size_t node = 0;
  Keep keep;
  /// It has no GPU, and only waits for others that have none. It holds up no other kind of job.
  bool among_jobs_without_gpu = false;
};

/// The room that time limits will free first, or else the cards that are nearest to having room: by
/// their `Blockers`, or under best fit by their memory. Those only get emptier, so the wait ends.
/// Nothing if earlier jobs have kept all that would do.
std::optional<Reservation> reserve(const Waiter& waiter, Options options, const Room& room,
                                   const Accounts& accounts, const Queue& queue, Packing packing,
                                   Time now);

/// When time limits will have brought the meter down far enough to admit `more`.
std::optional<Time> due_under(const Meter& meter, MilliGpus more, const Account& account);

}  // namespace tranche

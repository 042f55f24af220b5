#pragma once

#include <optional>
#include <vector>

#include "scheduler/capacity/accounts.h"
#include "scheduler/reservations/gpu_reservations.h"

namespace tranche {

// Making way for work that cannot be preempted, on cards that reservations may also need.

/// Whose jobs may be told to leave a card. Only a borrower ever leaves for its CPUs or memory.
enum class Displaces : std::uint8_t {
  nobody,
  /// Borrowers whose project has more than its fair share.
  over_their_share,
  /// A project keeps its guarantee without them.
  borrowers,
  /// Those, and if that is not enough a job that straddles its project's guarantee.
  straddlers,
  /// The card is reserved, so whoever is on it has only borrowed it.
  any_preemptible,
};

struct Spared {
  const Job* job = nullptr;
  Time started_after = never;
  /// Those that could not be paused, or not in the host memory that there is.
  bool that_would_lose_work = false;
};

/// Whether the node has room for it as it stands.
bool has_room_for(const NodeRoom& room, const Use& use);

/// The jobs that must leave so that `use` fits, once those that are leaving have gone.
std::optional<std::vector<Tenant*>> in_the_way_of(const Use& use, const Room& room,
                                                  const Accounts& accounts, Displaces displaces,
                                                  const Spared& spared = {});

struct Way {
  Spot spot;
  std::vector<Tenant*> victims;
};

/// Of `spots`, each with the least of the host that it needs, the one that disturbs the fewest
/// GPUs, and then has the fastest links, costs its tenants least work and wastes least. A paused
/// job that must go back to its cards is disturbed too. With `holds`, those must still fit.
std::optional<Way> best_way(std::span<const Spot> spots, const Room& room, const Accounts& accounts,
                            Displaces displaces, const GpuReservations* holds, Time now);

}  // namespace tranche

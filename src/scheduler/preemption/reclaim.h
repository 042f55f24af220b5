#pragma once

#include <array>
#include <optional>
#include <vector>

#include "scheduler/capacity/accounts.h"
#include "scheduler/placement/packer.h"
#include "scheduler/placement/ranking.h"
#include "scheduler/preemption/least_harm.h"
#include "scheduler/queue/queue.h"

namespace tranche {

/// Takes lent GPUs back. It plans in the room as it will be once the jobs that are ending are gone.
///
/// A job is evicted only if it is preemptible and its project keeps its guarantee without it. For a
/// claim to a fair share, its project must also be over its own, and it must have had the minimum
/// run time, and must not lose more than `Policy::longest_loss`. Where nothing else serves a claim
/// to a guarantee, a job goes that straddles its own project's.
///
/// Reclaim settles. The claimant stays within what it is due, so it cannot be evicted on the same
/// ground in return. A straddler does not fit its guarantee, so it cannot take its cards back by
/// that.
class Reclaimer {
 public:
  struct Victim {
    Tenant* tenant;
    /// Of its project, before it was chosen.
    Stake stake;
  };
  struct Clearance {
    Spot spot;
    /// None if the jobs that are already ending leave enough.
    std::vector<Victim> victims;
  };

  /// `accounts` and `policy` must outlive it.
  Reclaimer(const Room& room, const Accounts& accounts, const Policy& policy, Time now);

  /// Evicts the fewest GPUs that make room for the job, of jobs that would lose no work if those
  /// will do, and takes that room. If there is no way, it
  /// changes nothing.
  std::optional<Clearance> clear_for(const Waiter& waiter, Options options, Right right);

  // Each follows what the pass does to the room of now.
  void take(const Use& use) { soon_.take(use); }
  void keep(std::size_t node, const Keep& keep) { soon_.keep(node, keep); }
  void bar(std::size_t node, const Keep& keep) { soon_.bar(node, keep); }

 private:
  /// Who may be evicted.
  struct Reach {
    enum Whom : std::uint8_t { borrowers, over_their_share, straddlers };

    Whom whom;
    /// Only those that can be paused, and so many as there is host memory for.
    bool loses_no_work = false;

    [[nodiscard]] std::size_t number() const { return whom * 2U + (loses_no_work ? 1 : 0); }
  };
  /// Tenants of one node, and the harm of evicting them.
  struct Selection {
    std::vector<Tenant*> tenants;
    double harm = 0;
  };
  /// Of one node, as of one of its changes.
  struct Prospects {
    std::uint32_t change = 0;
    /// From the least harm.
    std::vector<Evictable> evictable;
    LeastHarm least;
  };
  class NodeSearch;

  [[nodiscard]] bool may_evict(const Tenant& tenant, Reach reach) const;
  [[nodiscard]] double harm_of(const Tenant& tenant) const;
  const Prospects& assess(std::size_t node, Reach reach);
  double least_harm(std::size_t node, const Shape& shape, const Option& option, Reach reach);
  std::optional<Selection> search(std::size_t node, const Shape& shape, const Option& option,
                                  Reach reach);
  std::optional<std::pair<std::size_t, Selection>> search(const Waiter& waiter,
                                                          const Option& option, Reach reach);
  [[nodiscard]] Tenant* next_to_give_way(const DepartmentAccount& department, MilliGpus excess,
                                         Reach reach) const;
  std::optional<std::vector<Tenant*>> to_fit_department(const Waiter& waiter, MilliGpus cost,
                                                        Reach reach);
  std::optional<Clearance> clear_within(const Waiter& waiter, Options options, Reach reach);
  void evict(Tenant& tenant, std::vector<Victim>& victims);

  Room soon_;
  const Accounts* accounts_;
  const Policy* policy_;
  Time now_;
  /// By reach.
  std::array<Rankings, 6> rankings_;
  std::array<std::vector<Prospects>, 6> prospects_;
  NodeRoom trial_;
};

}  // namespace tranche

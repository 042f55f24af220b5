// The part of a pass that finds out whether the jobs that it was not shown could have changed its
// plan. They could if one might go ahead in its turn, or if one might hold up a later job that did.

#include <algorithm>

#include "scheduler/pass.h"
#include "scheduler/queue/turns.h"

namespace tranche {
namespace {

void ask_for(const Backlog* backlog, const SchedulerInput& input, Plan& plan) {
  const auto place = static_cast<std::size_t>(backlog - input.backlogs.data());
  if (std::ranges::count(plan.backlogs_needed, place) == 0) plan.backlogs_needed.push_back(place);
}

}  // namespace

void Pass::weigh_backlog(const Waiter& stand_in) {
  const auto& account = *stand_in.owner->project;
  const bool shares_a_limit =
      account.department != nullptr && account.department->meter.limit != no_limit;
  bool could_hold_up = false;
  for (const auto* sample : stand_in.backlog->samples) {
    const auto waiter = queue_.waiter_for(*sample);
    if (!waiter) continue;
    const auto options = admitted(*waiter, never);
    const bool could_keep = !options.empty() && jobs_reserved_for_ < most_reservations &&
                            !dead_ends_of(*waiter->shape).nothing_to_keep;
    could_hold_up = could_hold_up || (!is_oversize(*waiter) && (could_keep || shares_a_limit));
    const auto& limit = sample->policy().time_limit;
    const bool could_start = (!options.empty() && packer_.place(*waiter->shape, options)) ||
                             (limit && gap_for(*waiter, input_.now + *limit));
    // Its shares of a card count as less beside its own.
    if (could_start || (waiter->cost < gpus(1) && !account.partitions.empty()) ||
        waiter->right() != Right::none) {
      ask_for(stand_in.backlog, input_, plan_);
      return;
    }
  }
  weighed_.emplace_back(stand_in, could_hold_up);
}

/// A project's own backlog would have put off the turns of its jobs that follow.
void Pass::note_turn_after_backlogs(const Waiter& waiter, bool went_ahead, bool held_up) {
  if (!went_ahead && !held_up) return;
  for (const auto& [stand_in, could_hold_up] : weighed_) {
    if (stand_in.owner->project == waiter.owner->project || (went_ahead && could_hold_up))
      ask_for(stand_in.backlog, input_, plan_);
  }
}

/// A project that has lost jobs since may have gained a right.
void Pass::finish_backlogs() {
  for (const auto& [stand_in, could_hold_up] : weighed_) {
    if (stand_in.right() != Right::none) ask_for(stand_in.backlog, input_, plan_);
  }
}

}  // namespace tranche

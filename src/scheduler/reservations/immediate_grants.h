#pragma once

#include <span>
#include <vector>

#include "scheduler/scheduler.h"

namespace tranche {

// What is decided at once, and never queued: a reservation, and the start of an instance.

/// `gpu` made into each kind of slice that could serve `spec`, from the one that counts least.
Result<std::vector<FlexibleGpu>> kinds_for(const FlexibleGpu& gpu, const GpuSpec& spec,
                                           const SchedulerInput& input);

/// Whether `count` more of that would be within every limit. They cannot be preempted, so they may
/// not borrow.
Result<> check_within_quota(const FlexibleGpu& gpu, int count, const SchedulerInput& input);

/// Whether the state's reservations of that model can all be placed, with `together` such slices
/// as `gpu` in one node.
Result<> check_reservations_fit(const FlexibleGpu& gpu, int together, const SchedulerInput& input);

/// Where the instance starts, with a slice for each of its `gpus`, which are all alike. The cards
/// may have borrowers on them, who are told to leave once the claim is in the state.
Result<Grant> claim_for(const Instance& instance, std::span<const FlexibleGpu> gpus,
                        const SchedulerInput& input);

}  // namespace tranche

#pragma once

#include "platform/local/sandbox/pause_files.h"
#include "programs/pause/watchdog.h"
#include "programs/probe/cuda_api.h"

namespace tranche::pausing {

// Each goes on from whatever state the driver says that each process is in. Either may hang.

/// Locks every CUDA process of the attempt, and then moves their GPU memory to the host.
Result<> checkpoint_all(const local::Bundle& bundle, const local::PauseOrder& order,
                        Deadline& deadline);

/// Whether `checkpoint_all` found no CUDA process, and one has the driver's library by now.
bool may_have_just_started_cuda(const local::Bundle& bundle, const local::PauseOrder& order);

/// Undoes as much of that as has been done. With `pairs`, the memory goes back to other cards.
Result<> restore_all(const local::Bundle& bundle, const local::PauseOrder& order,
                     std::vector<cuda::CardPair> pairs, Deadline& deadline);

}  // namespace tranche::pausing

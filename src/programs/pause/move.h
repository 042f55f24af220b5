#pragma once

#include "platform/local/sandbox/pause_files.h"
#include "programs/probe/cuda_api.h"

namespace tranche::pausing {

/// Takes the nodes of the cards that it leaves out of the sandbox, with the right to open them, and
/// gives it the new ones'. It is safe to repeat. It enters the sandbox's mounts for good, so call
/// it in a process of its own.
Result<> change_cards(const local::Bundle& bundle, const local::SandboxCards& before,
                      const local::SandboxCards& after);

/// The driver wants a pair for every card that a process could see, even one that stays.
std::vector<cuda::CardPair> pairs_for(const local::SandboxCards& before,
                                      const local::SandboxCards& after);

}  // namespace tranche::pausing

#pragma once

#include <functional>
#include <vector>

#include "scheduler/queue/queue.h"

namespace tranche {

/// Calls `decide` once for each job of each project's line, in this order:
///
/// 1. Jobs that others have been evicted for, so that nobody else gets their room.
/// 2. Jobs that fit their project's guarantee, and then those that fit its fair share. There is
///    room for all of these together, so the oldest goes first and none can be starved.
/// 3. The rest, from the project that would be least over its share.
///
/// In 2 and 3, paused jobs go before the others of the same right.
///
/// A job that is larger than its project's guarantee does not keep the smaller ones behind it from
/// that guarantee while it `waits_for_others`: other projects' jobs are in its way.
///
/// `decide` changes the accounts, and so the rights of the jobs that follow.
void take_turns(std::vector<std::vector<Waiter>> lines,
                const std::function<void(const Waiter&)>& decide,
                const std::function<bool(const Waiter&)>& waits_for_others);

/// Whether the job alone is more than its project's fair share, or than its part of a node. Such a
/// job runs only on what nobody else wants, so it holds nothing and nobody up while it waits.
bool is_oversize(const Waiter& waiter);

}  // namespace tranche

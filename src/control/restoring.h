#pragma once

// What a backup's state needs before it is served again.

#include <set>
#include <string>
#include <vector>

#include "model/state.h"

namespace tranche::control {

/// The instances that have run with disks, and are not among those that have a folder.
std::set<std::string> without_their_disks(const State& state,
                                          const std::vector<std::string>& folders);

/// What was unfinished then may have run since, and must not run again. Running work is made to
/// look as after a reboot, which ends it and charges it up to when it was last seen. Its instances
/// then start again, but for those `without_disks`: a start would wipe their local disks.
std::vector<Change> changes_at_a_restore(const State& state,
                                         const std::set<std::string>& without_disks, Time now);

}  // namespace tranche::control

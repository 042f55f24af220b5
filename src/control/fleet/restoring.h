#pragma once

// What a backup's state needs before it is served again.

#include <set>
#include <string>
#include <vector>

#include "model/state.h"

namespace tranche::control {

/// What was unfinished then may have run since, and must not run again. Running work is made to
/// look as after a reboot, which ends it and charges it up to when it was last seen. Its instances
/// then start again, but for those `without_disks`: a start would wipe their local disks.
std::vector<Change> changes_at_a_restore(const State& state,
                                         const std::set<std::string>& without_disks, Time now);

/// Those of the state's tokens, keys, sessions and logins whose ids are not among the `live`.
std::vector<Change> revocations_but_for(const std::set<std::string>& live, const State& state);

/// Instances that the backup knows nothing of may have had local disks. So the first server after
/// a restore gives nobody those of `written` that no instance has, until they are released.
std::vector<Change> withhold_local_disks(const std::vector<std::string>& written,
                                         const State& state);
bool has_local_disks_to_check(const State& state);
bool is_withheld(const std::string& disk, const State& state);
Result<Setting> release_local_disk(const Caller& caller, const std::string& disk,
                                   const State& state);

}  // namespace tranche::control

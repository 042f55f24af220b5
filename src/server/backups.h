#pragma once

// Both run in the CLI, with its caller's rights, so the server opens no path that anybody names.

#include <set>

#include "core/quantity.h"
#include "os/files.h"

namespace tranche::server {

/// Copies a folder's SQLite store as it is at one moment, whether it is being served or not. The
/// file appears only once it has been checked and synced, and never in place of another. Returns
/// its size.
Result<Bytes> back_up(const os::Path& folder, const os::Path& file);

struct Restored {
  /// Those that were unfinished in the backup.
  std::size_t jobs_ended = 0;
  /// The ids of the instances whose disks are not in the folder, and which stay stopped.
  std::set<std::string> without_disks;
  /// Has the store that was there, and the files that the backup knows nothing of.
  std::optional<os::Path> set_aside;
};

/// Makes the backup the store of a folder that is not being served, and ends what still runs from
/// there. Nothing is deleted.
Result<Restored> restore(const os::Path& file, const os::Path& folder);

}  // namespace tranche::server

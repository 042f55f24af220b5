#pragma once

// Both run in the CLI, with its caller's rights, so the server opens no path that anybody names.

#include <set>

#include "core/quantity.h"
#include "os/files.h"
#include "server/backup/archive.h"

namespace tranche::server {

/// Copies a folder's store as it is at one moment, and unless `store_only` its files, whether it is
/// being served or not. A folder with no store of its own has it in `database`. The file appears
/// only once it has been checked and synced, and never in place of another. Returns its size.
Result<Bytes> back_up(const os::Path& folder, const std::optional<std::string>& database,
                      const os::Path& file, bool store_only, const Progress& progress);

struct Restored {
  /// Those that were unfinished in the backup.
  std::size_t jobs_ended = 0;
  /// The ids of the instances whose disks are not in the folder, and which stay stopped.
  std::set<std::string> without_disks;
  /// Has the store that was there, and the files that the backup knows nothing of.
  std::optional<os::Path> set_aside;
  /// Has the server's own files as they were, under their full paths.
  std::optional<os::Path> configuration;
  /// The tokens, keys, sessions and logins that have been revoked since, or may have been.
  std::size_t revoked = 0;
  /// Whether that is all of them, since no later store was found to say which.
  bool revoked_unseen = false;
};

/// Makes the backup the store of a folder that is not being served, and ends what still runs from
/// there. Nothing is deleted, and disks that the folder has are newer than the backup's, and stay.
/// `keeps_credentials` is for where no later store says which have been revoked.
Result<Restored> restore(const os::Path& file, const os::Path& folder, bool keeps_credentials,
                         const Progress& progress);

}  // namespace tranche::server

#pragma once

// A whole backup is a tar file, so it can be read without Tranche. Its members are named as in the
// state folder, with `configuration/` for the server's own files, and a last one that says that it
// is complete.

#include <functional>
#include <string>

#include "model/state.h"
#include "os/files.h"
#include "store/database.h"

namespace tranche::server {

/// Told what is being copied, how much is done, and of how much.
using Progress = std::function<void(const std::string&, Bytes, Bytes)>;

/// Adds to the empty `archive` a copy of the store, whose `state` that is, and all the files that
/// go with it. Each disk is as it was at one moment, as after a power cut. `live_store` says which
/// are in use.
Result<> write_archive(const os::Path& archive, const os::Path& store_copy, const State& state,
                       const os::Path& state_folder, store::Database& live_store,
                       const Progress& progress);

bool is_archive(const os::Path& file);

/// Into a folder that exists. It fails unless the archive is complete.
Result<> unpack_archive(const os::Path& archive, const os::Path& folder, const Progress& progress);

/// Leaves in the state folder the list of the server's own files, for a backup. `demo` may be
/// empty.
void note_configuration(const os::Path& state_folder, std::vector<os::Path> files,
                        const os::Path& demo);

}  // namespace tranche::server

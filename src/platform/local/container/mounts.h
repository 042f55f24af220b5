#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/projects/people.h"
#include "os/files.h"

namespace tranche::local {

// Mounts that only one thread, and what it starts, can see. They go when the last of those does, so
// a crash leaves nothing on the host to undo.

/// An empty folder to mount things under. It is one that every system has and every user can reach,
/// wherever the state folder is. The host's own is only hidden.
inline constexpr const char* stage = "/run/lock";

/// Gives the calling thread mounts of its own for the rest of its life. It still gets those that
/// the host makes later.
Result<> leave_the_hosts_mounts();
/// Call it after that. The thread's working folder becomes the stage.
Result<> set_the_stage();

/// Makes `target`, as a folder or a file like `source`, if it is missing.
Result<> bind(const os::Path& source, const os::Path& target, bool writable);
/// The same for a folder that is open, with all that is mounted beneath it.
Result<> bind(const os::Fd& folder, const os::Path& target, bool writable);

/// A mount of that file which is nowhere yet, so that it can be taken into another namespace.
Result<os::Fd> detached_mount_of(const os::Path& file);
/// Fails if `target` exists. It makes its folder if that is missing.
Result<> attach_as_a_new_file(const os::Fd& mount, const os::Path& target);

/// Ids inside a user namespace, and the host's that they are.
struct IdRange {
  std::uint32_t inside = 0;
  std::uint32_t outside = 0;
  std::uint32_t count = 1;
};

struct IdMap {
  std::vector<IdRange> uids;
  std::vector<IdRange> gids;
};

/// Shows `source` at `target`, with each file's owner as the map has it outside.
Result<> bind_with_owners_mapped(const os::Path& source, const os::Path& target, const IdMap& map);

/// `layers` go from the top down. With no `writable` folder, in which it keeps `upper` and `work`,
/// it is read-only.
Result<> mount_layers(const std::vector<os::Path>& layers, const os::Path& writable,
                      const os::Path& target);

/// Opens a folder with that user's rights and no others. It fails unless they can list and enter
/// it.
Result<os::Fd> open_folder_as(const UnixIdentity& user, const std::string& path,
                              std::string_view use);

struct UsersFile {
  os::Fd file;
  /// If so, only its owner can open it.
  bool is_new = false;
};

/// The same for a file to write at the end of, which is made if it is missing.
Result<UsersFile> open_to_append_as(const UnixIdentity& user, const std::string& path,
                                    bool empties);

}  // namespace tranche::local

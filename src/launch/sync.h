#pragma once

// Keeping a copy of a folder up to date. Each list is NUL-ended fields, and ends with an empty one.
//
//   sender   -> receiver   the path and the stamp of each file
//   receiver -> sender     where the copy is, and then the paths that it needs
//   sender   -> receiver   those, as file_stream.h has it

#include "launch/file_stream.h"

namespace tranche::launch {

inline constexpr std::size_t most_synced_files = 200'000;

struct Synced {
  /// The copy's, on the other machine.
  std::string folder;
  std::size_t files = 0;
  std::size_t files_sent = 0;
  std::uint64_t bytes_sent = 0;
};

/// `paths` are under `root`. `progress` is given the bytes that have been sent, and those to send.
Result<Synced> send_changes(const os::Path& root, const std::vector<std::string>& paths, int from,
                            int to,
                            const std::function<void(std::uint64_t, std::uint64_t)>& progress);

/// It deletes what was sent before and is no longer listed, and leaves all that jobs have added.
Result<> receive_changes(const os::Path& copy, int from, int to);

}  // namespace tranche::launch

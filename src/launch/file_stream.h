#pragma once

// A file or a folder, as `tranche cp` is sent it. Each entry is a head of four NUL-ended fields:
// its kind, its mode in octal, its length, and its path under the first entry. That many bytes
// follow, which for a link are its target. A folder comes before what is in it, and the last entry
// is of the kind `end`.

#include "os/files.h"

namespace tranche::launch {

/// It follows no link but `root` itself, and leaves out devices, pipes and sockets.
Result<> send_tree(const os::Path& root, int stream);

/// Makes `root` a copy of what is sent, over whatever is there. Returns how many files that was.
Result<std::size_t> receive_tree(int stream, const os::Path& root);

}  // namespace tranche::launch

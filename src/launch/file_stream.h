#pragma once

// A file or a folder, as `tranche cp` sends it. Each entry is a head of four NUL-ended fields: its
// kind, its mode in octal, its length, and its path under the first entry. That many bytes follow,
// which for a link are its target. A folder comes before what is in it, and the last entry is of
// the kind `end`.

#include <functional>

#include "os/files.h"

namespace tranche::launch {

/// Is told of each piece of a file that has passed. It may be null.
using CopyProgress = std::function<void(std::size_t bytes)>;

/// Reads fields and bytes from a descriptor. It reads ahead, so keep one for the whole stream.
class Incoming {
 public:
  explicit Incoming(int stream) : stream_(stream) {}

  /// At least one byte, and at most `most`. They last until the next call.
  Result<std::string_view> some(std::size_t most);
  /// Up to the next NUL.
  Result<std::string> field();

 private:
  int stream_;
  std::string buffer_;
  std::string_view unread_;
};

/// The bytes of the files that `send_tree` would send.
std::uint64_t size_of_tree(const os::Path& root);

/// It follows no link but `root` itself, and leaves out devices, pipes and sockets. Returns how
/// many files that was.
Result<std::size_t> send_tree(const os::Path& root, int stream, const CopyProgress& progress = {});
/// Just those files and links under `root`, without their folders.
Result<> send_files(const os::Path& root, const std::vector<std::string>& paths, int stream,
                    const CopyProgress& progress);

/// Makes `root` a copy of what is sent, over whatever is there, and returns how many files that
/// was. A file gets its name only once it is whole. Nothing is written outside `root`, whatever is
/// sent.
Result<std::size_t> receive_tree(Incoming& incoming, const os::Path& root,
                                 const CopyProgress& progress = {});

/// The folder that holds `path`, which is relative to `root`. It follows no link on the way. With
/// `makes`, missing folders are made.
Result<os::Fd> folder_beneath(const os::Path& root, const os::Path& path, bool makes);

}  // namespace tranche::launch

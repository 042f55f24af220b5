#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"
#include "os/fd.h"

namespace tranche::os {

using Path = std::filesystem::path;

/// Always close-on-exec.
Result<Fd> open_file(const Path& path, int flags, mode_t mode = 0);

/// Both refuse more than 64 MiB.
Result<std::string> read_file(const Path& path);
Result<std::string> read_to_end(int fd, std::string_view name);

/// The same for a file that somebody named, so a failure is theirs to mend.
Result<std::string> read_named_file(const Path& path);

/// Absent unless the file holds one whole number.
std::optional<int> number_in(const Path& path);

/// Creates or empties the file, which gets exactly `mode` whatever the umask.
Result<> write_file(const Path& path, std::string_view bytes, mode_t mode = 0644);

/// For the kernel's own files, which are written as they are and never made.
Result<> write_setting(const Path& path, std::string_view text);

/// Whoever has the old file open or mapped keeps it.
Result<> replace_file(const Path& path, std::string_view bytes, mode_t mode);

/// Makes the folder if it is missing, and gives it exactly `mode`. Refuses one that is a link or
/// somebody else's.
Result<> make_own_folder(const Path& path, mode_t mode);

/// Leaves its group as it is.
Result<> give_to(const Path& path, uid_t owner);

/// Does nothing if the name is taken.
Result<> make_link(const Path& target, const Path& link);

/// The names in a folder, sorted. None if it cannot be read.
std::vector<std::string> names_in(const Path& folder);

/// Follows links.
bool is_present(const Path& path);

/// As far as it can. It never follows a link.
void remove_tree(const Path& path);

}  // namespace tranche::os

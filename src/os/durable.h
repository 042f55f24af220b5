#pragma once

#include "os/files.h"

namespace tranche::os {

/// Returns once a file, or a folder's list of names, is on the disk.
Result<> sync(const Path& path);

/// Within one folder. After a power cut, `to` is what it was or all of `from`.
Result<> rename_durably(const Path& from, const Path& to);

}  // namespace tranche::os

#pragma once

#include <sys/stat.h>

#include "core/quantity.h"
#include "os/files.h"

namespace tranche::os {

/// What a file takes of its disk, which for a sparse one is less than its length. 0 if it is gone.
inline Bytes taken_by(const Path& file) {
  struct stat status{};
  return Bytes{lstat(file.c_str(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0};
}

}  // namespace tranche::os

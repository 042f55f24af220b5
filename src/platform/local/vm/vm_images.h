#pragma once

// The files of VMs' images. Anybody may have written one, so root only ever reads its first bytes.

#include <string>

#include "core/quantity.h"
#include "os/files.h"

namespace tranche::local {

struct DiskImage {
  /// "qcow2" or "raw".
  std::string format;
  /// Of the disk that it holds, if that is not the size of the file.
  std::optional<Bytes> size;
};

/// From the start of a file. It refuses what is no image of a disk, or depends on another file.
Result<DiskImage> recognise_image(std::string_view start);

/// The same of a whole file, with its size. It has `qemu-img check` read a qcow2 as nobody.
Result<DiskImage> inspect_image(const os::Path& file);

}  // namespace tranche::local

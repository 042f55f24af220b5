#pragma once

#include <fcntl.h>

namespace tranche::cli {

/// For a pipe that turns out to carry data in bulk, whose two ends then wake each other far less
/// often. It does nothing to any other file.
inline void widen_pipe([[maybe_unused]] int fd) {
#ifdef F_SETPIPE_SZ
  fcntl(fd, F_SETPIPE_SZ, 1 << 20);
#endif
}

}  // namespace tranche::cli

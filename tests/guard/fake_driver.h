#pragma once

// Stands in for libc's `syscall`, so that it is underneath the guard as the kernel would be.

#include <functional>

namespace tranche::test {

/// Stands for /dev/nvidiactl.
inline constexpr int driver_fd = -77;

/// Gets the argument of each `ioctl` on `driver_fd`.
std::function<void(void*)>& driver();

}  // namespace tranche::test

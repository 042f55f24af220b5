// The guard's only exports. It is loaded into every process of a job that holds a share, so it
// needs only libc, prints nothing, and does no work before the first call to NVIDIA's driver.

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>

#include "programs/guard/guard.h"
#include "programs/guard/paths.h"

namespace {

using tranche::guard::Guard;

/// Keyed by pid, not reset by a fork handler, which `clone` would skip. A child's copy of its
/// parent's Guard is left alone: another thread may have had it locked.
Guard* guard_of_this_process() {
  static std::atomic<pid_t> ready_in{0};
  static std::atomic<pid_t> opening_in{0};
  static Guard* guard = nullptr;

  const pid_t pid = getpid();
  while (ready_in != pid) {
    if (opening_in.exchange(pid) == pid) {
      sched_yield();
      continue;
    }
    guard = Guard::open(tranche::guard::cap_path, tranche::guard::tally_path);
    if (guard == nullptr) {
      opening_in = 0;
      return nullptr;
    }
    ready_in = pid;
  }
  return guard;
}

/// Until a process maps managed memory, its other mappings cost it nothing.
std::atomic<pid_t>& last_to_map_managed() {
  static std::atomic<pid_t> pid{0};
  return pid;
}

Guard* guard_of_managed_memory() {
  const pid_t pid = last_to_map_managed();
  return pid != 0 && pid == getpid() ? guard_of_this_process() : nullptr;
}

void* guarded(const tranche::guard::Map& map) {
  if (!map.is_of_managed_memory()) {
    Guard* guard = (map.flags & MAP_FIXED) != 0 ? guard_of_managed_memory() : nullptr;
    return guard != nullptr ? guard->map_over(map) : map.forward();
  }
  Guard* guard = guard_of_this_process();
  if (guard == nullptr) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  last_to_map_managed() = getpid();
  return guard->map_managed(map);
}

}  // namespace

// NOLINTNEXTLINE(cert-dcl50-cpp): it has to have libc's signature.
extern "C" __attribute__((visibility("default"))) int ioctl(int fd, unsigned long request,
                                                            ...) noexcept {
  va_list rest;
  va_start(rest, request);
  // The kernel reads only the low 32 bits of the request.
  const tranche::guard::Call call{fd, static_cast<unsigned>(request), va_arg(rest, void*)};
  va_end(rest);

  if (!Guard::watches(call.request) || call.argument == nullptr) return call.forward();
  Guard* guard = guard_of_this_process();
  return guard != nullptr ? guard->handle(call) : Guard::handle_blind(call);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
extern "C" __attribute__((visibility("default"))) void* mmap(void* address, size_t length,
                                                             int protection, int flags, int fd,
                                                             off_t offset) noexcept {
  return guarded({address, length, protection, flags, fd, offset});
}

extern "C" __attribute__((visibility("default"))) void* mmap64(void* address, size_t length,
                                                               int protection, int flags, int fd,
                                                               off64_t offset) noexcept {
  return guarded({address, length, protection, flags, fd, offset});
}

extern "C" __attribute__((visibility("default"))) int munmap(void* address,
                                                             size_t length) noexcept {
  Guard* guard = guard_of_managed_memory();
  return guard != nullptr ? guard->unmap(address, length)
                          : tranche::guard::forward_unmap(address, length);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

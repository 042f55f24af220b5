// The guard's only export. It is loaded into every process of a job that holds a share, so it needs
// only libc, prints nothing, and does no work before the first call to NVIDIA's driver.

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>

#include "guard/guard.h"
#include "guard/paths.h"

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

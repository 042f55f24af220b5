#include "tests/guard/fake_driver.h"

#include <dlfcn.h>
#include <sys/syscall.h>

#include <array>
#include <cstdarg>

std::function<void(void*)>& tranche::test::driver() {
  static std::function<void(void*)> answer;
  return answer;
}

// NOLINTNEXTLINE(cert-dcl50-cpp): it has to have libc's signature.
extern "C" long syscall(long number, ...) noexcept {
  std::array<void*, 6> words{};
  va_list rest;
  va_start(rest, number);
  for (auto& word : words) word = va_arg(rest, void*);
  va_end(rest);
  const auto fd = static_cast<int>(reinterpret_cast<long>(words[0]));
  if (number == SYS_ioctl && fd == tranche::test::driver_fd) {
    tranche::test::driver()(words[2]);
    return 0;
  }
  static const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

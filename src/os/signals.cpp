#include "os/signals.h"

#include <sys/wait.h>

#include <array>
#include <csignal>

#ifdef __linux__
#include <sys/signalfd.h>
#else
#include <sys/event.h>
#endif

namespace tranche::os {
namespace {

sigset_t set_of(std::span<const int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

#ifdef __linux__
Signals::Signals(std::span<const int> signals) {
  const auto set = set_of(signals);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

std::optional<int> Signals::take() const {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  if (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL) saw_ctrl_c_ = true;
  return static_cast<int>(info.ssi_signo);
}
#else
Signals::Signals(std::span<const int> signals) : fd_(closed_at_exec(kqueue())) {
  const auto set = set_of(signals);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  for (const int signal : signals) {
    struct kevent watch{};
    EV_SET(&watch, static_cast<uintptr_t>(signal), EVFILT_SIGNAL, EV_ADD, 0, 0, nullptr);
    kevent(fd_.get(), &watch, 1, nullptr, 0, nullptr);
  }
}

/// A kqueue only tells of a signal, which stays pending until it is waited for. It does not say who
/// sent it.
std::optional<int> Signals::take() const {
  const timespec at_once{};
  for (struct kevent event{}; kevent(fd_.get(), nullptr, 0, &event, 1, &at_once) == 1;) {
    int signal = static_cast<int>(event.ident);
    const auto set = set_of(std::array{signal});
    sigset_t pending;
    sigpending(&pending);
    // One that does nothing by default is never pending there.
    if (sigismember(&pending, signal) != 0) {
      sigwait(&set, &signal);
    } else if (signal != SIGWINCH) {
      continue;
    }
    if (signal == SIGINT && tcgetpgrp(STDERR_FILENO) == getpgrp()) saw_ctrl_c_ = true;
    return signal;
  }
  return std::nullopt;
}
#endif

void suffer(int signal) {
  const auto set = set_of(std::array{signal});
  sigset_t before;
  (void)raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, &before);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? status_of_signal(WTERMSIG(wait_status))
                                  : WEXITSTATUS(wait_status);
}

}  // namespace tranche::os

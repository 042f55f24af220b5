#include "os/signals.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

namespace tranche::os {
namespace {

sigset_t set_of(std::span<const int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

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

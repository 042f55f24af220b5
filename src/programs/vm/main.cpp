// tranche-vm DISK_BYTES
//
// The first process of a VM's sandbox. It exits with 0 once the guest has powered itself off.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "core/text.h"
#include "launch/paths.h"
#include "launch/vm_paths.h"
#include "os/clock.h"
#include "os/signals.h"
#include "os/unix_socket.h"
#include "programs/vm/console.h"
#include "programs/vm/guest.h"

namespace tranche::vm {
namespace {

using namespace std::chrono_literals;
namespace paths = launch::vm;

/// A guest that is still booting misses its power button.
constexpr Duration between_presses = 2s;

/// Returns whether it was told to end.
bool attend(const Guest& guest, Console& console, const os::Signals& signals) {
  std::optional<Duration> next_press;
  while (!os::is_readable(guest.stopped())) {
    auto watched = console.watched();
    watched.insert(watched.end(), {{signals.fd(), POLLIN, 0}, {guest.stopped(), POLLIN, 0}});
    poll(watched.data(), watched.size(),
         next_press ? static_cast<int>(between_presses.count()) : -1);
    console.relay();
    if (signals.take() && !next_press) next_press = os::uptime();
    if (!next_press || os::uptime() < *next_press) continue;
    guest.ask_to_shut_down();
    next_press = os::uptime() + between_presses;
  }
  console.relay();
  return next_press.has_value();
}

/// Returns only in a child. Process 1 must reap QEMU, and must not reap libvirt's own children.
Result<> leave_a_reaper(const os::Signals& signals) {
  const os::Signals children(std::array{SIGCHLD});
  const pid_t child = fork();
  if (child < 0) return os::cannot("fork");
  while (child > 0) {
    std::array<pollfd, 2> watched{{{signals.fd(), POLLIN, 0}, {children.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    if (signals.take()) kill(child, SIGTERM);
    (void)children.take();
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) _exit(os::shell_status(status));
    }
  }
  return {};
}

Result<int> run(Bytes disk) {
  const os::Signals signals(std::array{SIGTERM, SIGINT});
  TRY(leave_a_reaper(signals));
  auto log = TRY(os::open_file(launch::log_path, O_RDWR));
  const auto serial = TRY(os::listen_at(paths::serial_path, SOCK_STREAM, 0600));
  const auto guest = TRY(Guest::start(TRY(os::read_file(paths::domain_path)), disk));
  Console console(os::Fd(accept4(serial.get(), nullptr, nullptr, SOCK_CLOEXEC)),
                  TRY(os::listen_at(os::Path(paths::sockets_folder) / paths::console_socket,
                                    SOCK_STREAM, 0600)),
                  std::move(log));
  if (attend(guest, console, signals)) {
    os::write_all(STDERR_FILENO, launch::told_to_end);
    return os::status_of_signal(SIGTERM);
  }
  const auto outcome = guest.outcome();
  if (!outcome) os::write_all(STDERR_FILENO, outcome.error().message);
  return outcome ? 0 : 1;
}

}  // namespace
}  // namespace tranche::vm

int main(int count, char** values) {
  using namespace tranche;
  const auto disk = count == 2 ? parse_integer<std::int64_t>(values[1]) : std::nullopt;
  if (!disk) return 2;
  const auto status = vm::run({*disk});
  if (!status) {
    os::write_all(
        STDERR_FILENO,
        fmt::format("its guest could not be started: {}\nSee what is wrong: tranche doctor\n",
                    status.error().message));
  }
  // libvirt's threads are still running.
  _exit(status.value_or(launch::own_failure_status));
}

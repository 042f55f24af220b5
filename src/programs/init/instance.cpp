#include "programs/init/instance.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "launch/paths.h"
#include "os/process.h"
#include "programs/init/command.h"
#include "programs/init/door.h"
#include "programs/init/output.h"

namespace tranche::init {
namespace {

/// Reaps every child that has ended. Returns the command's status if it is one of them.
std::optional<int> reap_all(pid_t command) {
  std::optional<int> of_command;
  while (true) {
    int status = 0;
    const pid_t child = waitpid(-1, &status, WNOHANG);
    if (child <= 0) return of_command;
    if (child == command) of_command = os::shell_status(status);
  }
}

}  // namespace

Result<int> keep_instance(const launch::Context& context, const launch::LaunchSpec& spec,
                          const os::Signals& signals) {
  const os::Fd listener(launch::exec_listener_fd);
  auto log = TRY(open_log(spec));
  auto streams = TRY(detached_streams({}));
  pid_t command = 0;
  if (!context.command.empty()) {
    // So that a command which cannot be run says so in the log.
    const os::Fd errors(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    dup2(streams.of_command.back().fd.get(), STDERR_FILENO);
    const auto started = start_command(context, spec, streams);
    dup2(errors.get(), STDERR_FILENO);
    command = TRY(started);
  }
  streams.of_command.clear();
  Output output(std::move(streams.routes), std::move(log), nullptr);
  for (bool told = false; !told;) {
    std::array<pollfd, 2> ready{{{signals.fd(), POLLIN, 0}, {listener.get(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    while (const auto signal = signals.take()) told = told || *signal == SIGTERM;
    if (const auto status = reap_all(command); status && !told)
      fmt::print(stderr, "its command ended with status {}.\n", *status);
    if (!told && ready[1].revents != 0) admit_caller(listener.get(), exec_argument);
  }
  fmt::print(stderr, "{}\n", launch::told_to_end);
  end_descendants(0, true);
  TRY(output.finish());
  return 0;
}

std::vector<std::string> shell_for(const launch::LaunchSpec& spec, const launch::Context& asked) {
  std::string shell = "/bin/sh";
  if (os::is_present("/bin/bash")) shell = "/bin/bash";
  // An image's profile would throw away the PATH that the image sets.
  if (spec.in_container) return {shell};
  for (const auto& variable : asked.environment) {
    const auto named = variable.substr(variable.find('=') + 1);
    if (variable.starts_with("SHELL=") && os::is_present(named)) shell = named;
  }
  // A pod's profile would throw away the driver's PATH.
  if (!spec.is_instance || spec.in_pod) return {shell};
  return {shell, "-l"};
}

void register_driver() {
  if (!os::is_present("/dev/nvidiactl") || !os::is_present("/sbin/ldconfig")) return;
  if (!os::write_file("/etc/ld.so.conf.d/tranche-nvidia.conf",
                      fmt::format("{}/lib64\n", launch::driver_folder)))
    return;
  // With no links made, since that folder is read-only.
  (void)os::run({"/sbin/ldconfig", "-X"});
}

}  // namespace tranche::init

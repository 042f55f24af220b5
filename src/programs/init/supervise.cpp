#include "programs/init/supervise.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "launch/paths.h"
#include "os/clock.h"
#include "os/process.h"
#include "programs/init/command.h"
#include "programs/init/door.h"

namespace tranche::init {
namespace {

using launch::Notice;

/// Reaps every child that has ended. Returns the command's status if it is one of them.
std::optional<int> reap(pid_t command, const Company& company) {
  int status = 0;
  while (true) {
    const pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED);
    if (child <= 0) return std::nullopt;
    if (child != command) continue;
    if (!WIFSTOPPED(status)) return os::shell_status(status);
    // SIGSTOP comes from a debugger or an administrator, who would not know to wake the caller.
    if (WSTOPSIG(status) == SIGSTOP) continue;
    launch::send(company.caller.get(), Notice{Notice::Kind::stopped, 0});
    if (company.keeper != nullptr) company.keeper->note_stop();
  }
}

struct Ending {
  int status = 0;
  bool was_told = false;
  /// By the machine's uptime.
  std::optional<Duration> hung_up_at;
};

/// For the server, once all the job's processes have been reaped.
void report(const Ending& ending) {
  // Longer ago, the command had ignored it.
  constexpr std::chrono::seconds longest_farewell{10};
  if (ending.hung_up_at && ending.status != 0 && !ending.was_told &&
      os::uptime() - *ending.hung_up_at < longest_farewell)
    fmt::print(stderr, "{}\n", launch::hung_up);
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  const auto milliseconds = [](const timeval& it) {
    return (it.tv_sec * 1000) + (it.tv_usec / 1000);
  };
  os::write_all(
      STDERR_FILENO,
      fmt::format("{}{} {}\n", launch::usage_mark,
                  milliseconds(used.ru_utime) + milliseconds(used.ru_stime), used.ru_maxrss));
}

void ask_to_end(pid_t command, int signal) {
  kill(-command, signal);
  kill(-command, SIGCONT);
}

/// Returns the signal that the command was sent. The loss of the caller is a hang-up.
int relay_signal(os::Fd& caller, pid_t command) {
  Notice notice;
  std::vector<os::Fd> none;
  if (launch::receive(caller.get(), notice, none)) {
    kill(-command, notice.value);
    return notice.value;
  }
  caller.reset();
  ask_to_end(command, SIGHUP);
  return SIGHUP;
}

/// `in_place` is what the command is sent, if not the signal with which `init` is told to end.
Ending supervise(pid_t command, const os::Signals& signals, Company& company,
                 std::optional<int> in_place) {
  auto& caller = company.caller;
  const auto& listener = company.exec_listener;
  bool told = false;
  std::optional<Duration> hung_up_at;
  while (true) {
    std::array<pollfd, 3> ready{
        {{signals.fd(), POLLIN, 0}, {caller.get(), POLLIN, 0}, {listener.get(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    while (const auto signal = signals.take()) {
      // A server that has restarted says it again, which could cut a checkpoint short.
      if (*signal == SIGTERM && told) continue;
      if (*signal != SIGCHLD) {
        if (!std::exchange(told, true) && listener) fmt::print(stderr, "{}\n", launch::told_to_end);
        ask_to_end(command, in_place.value_or(*signal));
      } else if (const auto status = reap(command, company)) {
        return {*status, told, hung_up_at};
      }
    }
    if (ready[2].revents != 0) admit_caller(listener.get(), exec_argument);
    if (ready[1].revents == 0) continue;
    if (relay_signal(caller, command) == SIGHUP) hung_up_at = os::uptime();
  }
}

}  // namespace

Result<int> see_through(const launch::Context& context, const launch::LaunchSpec& spec,
                        Streams streams, Company company, const os::Signals& signals) {
  const pid_t command = TRY(start_command(context, spec, streams));
  streams.of_command.clear();
  const std::array master{streams.terminal_master.get()};
  launch::send(company.caller.get(), Notice{Notice::Kind::started, 0},
               std::span(master).first(streams.terminal_master ? 1 : 0));
  auto* keeper = company.keeper;
  if (keeper != nullptr) keeper->start(command, std::move(streams.input));
  // Output that has a file of its own goes to no caller.
  const bool has_a_file = company.exec_listener && !spec.output.empty();
  Output output(std::move(streams.routes), std::move(company.log), has_a_file ? nullptr : keeper);

  // A shell at a terminal ignores SIGTERM.
  const auto hang_up = spec.is_instance && streams.terminal ? std::optional(SIGHUP) : std::nullopt;
  auto ending = supervise(command, signals, company, hang_up);
  if (keeper != nullptr) {
    keeper->note_exit(company.exec_listener.get());
    ending.hung_up_at = std::max(ending.hung_up_at, keeper->hung_up_at());
  }
  const auto [status, was_told] = std::pair(ending.status, ending.was_told);
  if (!spec.is_instance) end_descendants(command, was_told);
  TRY(output.finish());
  if (company.exec_listener) report(ending);
  if (company.exec_listener)
    std::ignore = truncate(launch::status_path, status + 1 + (was_told ? launch::mark_of_told : 0));
  if (keeper != nullptr) keeper->finish(status, was_told);
  if (was_told) launch::send(company.caller.get(), Notice{Notice::Kind::told, 0});
  launch::send(company.caller.get(), Notice{Notice::Kind::exited, status});
  return status;
}

}  // namespace tranche::init

// The first program of a job's sandbox. It runs as the job's user: it starts the command, forwards
// signals, keeps the log, and ends all that the command leaves behind. It exits with the command's
// status. What it writes to its own standard error becomes the job's message.

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "init/command.h"
#include "init/output.h"
#include "init/streams.h"
#include "launch/paths.h"
#include "os/files.h"
#include "os/signals.h"

namespace tranche::init {
namespace {

using launch::Notice;

/// A rootless OCI runtime can only start a process as the root of a user namespace. One more
/// namespace inside it gives the job its owner's real numbers back.
Result<> appear_as(std::uint32_t uid, std::uint32_t gid) {
  if (unshare(CLONE_NEWUSER) != 0) return os::cannot("make a user namespace");
  for (const auto& [file, text] : {std::pair{"/proc/self/uid_map", fmt::format("{} 0 1", uid)},
                                   std::pair{"/proc/self/gid_map", fmt::format("{} 0 1", gid)}}) {
    const auto map = TRY(os::open_file(file, O_WRONLY));
    if (!os::write_all(map.get(), text)) return os::cannot("write {}", file);
  }
  return {};
}

Result<launch::Context> read_context(const launch::Plan& plan) {
  if (!os::is_present(launch::context_path)) return plan.fallback;
  auto context = launch::decode_context(TRY(os::read_file(launch::context_path)));
  if (context.command.empty()) {
    return fail(Code::internal, "the job's saved environment is empty.\nSubmit it again.");
  }
  return context;
}

/// Waits for `tranche run`, which keeps the context locked for as long as it lives.
Result<os::Fd> accept_caller(const os::Signals& signals) {
  constexpr int step_ms = 200;
  constexpr int patience_ms = 60'000;
  const os::Fd listener(launch::listener_fd);
  const auto context = TRY(os::open_file(launch::context_path, O_RDONLY));
  for (int waited = 0; waited < patience_ms; waited += step_ms) {
    std::array<pollfd, 2> ready{{{listener.get(), POLLIN, 0}, {signals.fd(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), step_ms);
    if (const auto signal = signals.take()) _exit(os::status_of_signal(*signal));
    if (ready[0].revents != 0)
      return os::Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!os::is_locked(context)) break;
  }
  return fail(Code::invalid_state,
              "the `tranche run` that asked for this job was gone or stopped when its turn came.\n"
              "Use --detach for a job that should start without you.");
}

Result<Streams> greet(const os::Fd& caller) {
  launch::Hello hello;
  std::vector<os::Fd> received;
  if (!launch::receive(caller.get(), hello, received)) {
    return fail(Code::invalid_state, "`tranche run` left before it had attached to the job");
  }
  auto streams = TRY(attached_streams(hello, std::move(received)));
  // `init` leads the session, so the command's group is no orphan and Ctrl-Z can stop it.
  setsid();
  if (streams.terminal && ioctl(streams.terminal.get(), TIOCSCTTY, 0) != 0) {
    return os::cannot("give the job a terminal");
  }
  return streams;
}

/// Reaps every child that has ended. Returns the command's status if it is one of them.
std::optional<int> reap(pid_t command, const os::Fd& caller) {
  int status = 0;
  while (true) {
    const pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED);
    if (child <= 0) return std::nullopt;
    if (child != command) continue;
    if (!WIFSTOPPED(status)) return os::shell_status(status);
    // SIGSTOP comes from a debugger or an administrator, who would not know to wake the caller.
    if (WSTOPSIG(status) != SIGSTOP) launch::send(caller.get(), Notice{Notice::Kind::stopped, 0});
  }
}

struct Ending {
  int status = 0;
  bool was_told = false;
};

Ending supervise(pid_t command, const os::Signals& signals, os::Fd& caller) {
  const auto ask_to_end = [&](int signal) {
    kill(-command, signal);
    kill(-command, SIGCONT);
  };
  bool told = false;
  while (true) {
    std::array<pollfd, 2> ready{{{signals.fd(), POLLIN, 0}, {caller.get(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    while (const auto signal = signals.take()) {
      if (*signal != SIGCHLD) {
        if (!std::exchange(told, true)) fmt::print(stderr, "{}\n", launch::told_to_end);
        ask_to_end(*signal);
      } else if (const auto status = reap(command, caller)) {
        return {*status, told};
      }
    }
    if (ready[1].revents == 0) continue;
    Notice notice;
    std::vector<os::Fd> none;
    if (launch::receive(caller.get(), notice, none)) {
      kill(-command, notice.value);
    } else {
      caller.reset();
      ask_to_end(SIGHUP);
    }
  }
}

Result<int> run() {
  const os::Signals signals(std::array{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT});
  for (const int ignored : {SIGPIPE, SIGTTOU, SIGXFSZ}) (void)signal(ignored, SIG_IGN);
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const auto plan = launch::decode_plan(TRY(os::read_file(launch::plan_path)));
  if (plan.uid_and_gid) TRY(appear_as(plan.uid_and_gid->first, plan.uid_and_gid->second));
  const auto context = TRY(read_context(plan));
  auto log = TRY(os::open_file(launch::log_path, O_RDWR));
  auto caller = plan.attached ? TRY(accept_caller(signals)) : os::Fd();
  auto streams = TRY(plan.attached ? greet(caller) : detached_streams());

  const pid_t command = TRY(start_command(context, plan, streams));
  streams.of_command.clear();
  const std::array master{streams.terminal_master.get()};
  launch::send(caller.get(), Notice{Notice::Kind::started, 0},
               std::span(master).first(streams.terminal_master ? 1 : 0));
  Output output(std::move(streams.routes), std::move(log));

  const auto [status, was_told] = supervise(command, signals, caller);
  end_descendants(command, was_told);
  TRY(output.finish());
  launch::send(caller.get(), Notice{Notice::Kind::exited, status});
  return status;
}

}  // namespace
}  // namespace tranche::init

int main() {
  const auto status = tranche::init::run();
  if (status) return *status;
  fmt::print(stderr, "{}\n", status.error().message);
  return tranche::launch::own_failure_status;
}

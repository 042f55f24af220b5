// The first program of a job's sandbox. It runs as the job's user: it starts the command, forwards
// signals, keeps the log, and ends all that the command leaves behind. It exits with the command's
// status. What it writes to its own standard error becomes the job's message.

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "launch/paths.h"
#include "os/files.h"
#include "os/signals.h"
#include "programs/init/hosted.h"
#include "programs/init/instance.h"
#include "programs/init/supervise.h"

namespace tranche::init {
namespace {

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

launch::Context for_command_of(const launch::Context& fallback, launch::Context saved) {
  saved.command = fallback.command;
  saved.directory = fallback.directory;
  for (auto& entry : saved.environment) {
    if (entry.starts_with("PWD=")) entry = "PWD=" + saved.directory;
  }
  return saved;
}

Result<launch::Context> read_context(const launch::LaunchSpec& spec) {
  auto context = spec.fallback;
  if (os::is_present(launch::context_path)) {
    auto saved = launch::decode_context(TRY(os::read_file(launch::context_path)));
    if (saved.directory.empty()) {
      return fail(Code::internal, "the job's saved environment is empty.\nSubmit it again.");
    }
    // `tranche retry` saves one for several jobs, each with its own command and folder.
    if (saved.command.empty() && !spec.is_instance)
      saved = for_command_of(context, std::move(saved));
    if (spec.in_container) saved.directory = context.directory;
    if (spec.is_instance) {
      // Its command and its home are its own, and can be changed.
      context.environment = std::move(saved.environment);
      context.umask = saved.umask;
    } else {
      context = std::move(saved);
    }
  }
  context.command.insert(context.command.begin(), spec.entrypoint.begin(), spec.entrypoint.end());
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

/// With `reports_to_caller`, `init`'s own standard error becomes the caller's.
Result<Streams> greet(const os::Fd& caller, const os::Fd& output, bool reports_to_caller) {
  launch::Hello hello;
  std::vector<os::Fd> received;
  if (!launch::receive(caller.get(), hello, received)) {
    return fail(Code::invalid_state, "`tranche run` left before it had attached to the job");
  }
  if (reports_to_caller && received.size() > STDERR_FILENO)
    dup2(received[STDERR_FILENO].get(), STDERR_FILENO);
  auto streams = TRY(attached_streams(hello, std::move(received), output));
  // `init` leads the session, so the command's group is no orphan and Ctrl-Z can stop it.
  setsid();
  if (streams.terminal && ioctl(streams.terminal.get(), TIOCSCTTY, 0) != 0) {
    return os::cannot("give the job a terminal");
  }
  return streams;
}

Result<int> run_job(const launch::LaunchSpec& spec, const os::Signals& signals) {
  // The runtime passed these on as they were, and the command is to inherit none.
  for (const int fd : {launch::listener_fd, launch::exec_listener_fd, launch::output_fd})
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  if (spec.uid_and_gid) TRY(appear_as(spec.uid_and_gid->first, spec.uid_and_gid->second));
  const auto context = TRY(read_context(spec));
  if (spec.in_container) register_driver();
  if (spec.is_instance) return keep_instance(context, spec, signals);
  auto log = TRY(os::open_file(launch::log_path, O_RDWR));
  auto caller = spec.attached ? TRY(accept_caller(signals)) : os::Fd();
  auto output = TRY(open_output(context, spec));
  auto streams = TRY(spec.attached ? greet(caller, std::exchange(output, {}), false)
                                   : detached_streams(std::move(output)));
  return see_through(context, spec, std::move(streams),
                     {std::move(caller), std::move(log), os::Fd(launch::exec_listener_fd)},
                     signals);
}

/// The caller's command, in the job's folder and environment.
Result<int> run_exec(launch::LaunchSpec spec, const os::Signals& signals) {
  os::Fd caller(launch::listener_fd);
  fcntl(caller.get(), F_SETFD, FD_CLOEXEC);
  launch::Exec exec;
  std::vector<os::Fd> received;
  if (!launch::receive(caller.get(), exec, received) || received.empty())
    return launch::own_failure_status;
  const auto asked =
      launch::decode_context(TRY(os::read_to_end(received.front().get(), "the command")));
  auto streams = TRY(greet(caller, {}, true));
  auto context = TRY(read_context(spec));
  context.command = asked.command.empty() ? shell_for(spec, asked) : asked.command;
  context.ignored_signals.clear();
  spec.variables.insert(spec.variables.end(), asked.environment.begin(), asked.environment.end());
  return see_through(context, spec, std::move(streams), {std::move(caller)}, signals);
}

Result<int> run(const std::vector<std::string>& arguments) {
  const auto role = arguments.size() > 1 ? arguments[1] : "";
  if (role == "hosted" && arguments.size() > 2)
    return become_hosted({arguments.begin() + 2, arguments.end()});
  const auto spec = launch::decode_plan(TRY(os::read_file(launch::plan_path)));
  if (role == launch::sshd_argument)
    return become_sshd(spec, arguments.size() > 2 ? arguments[2] : "");

  const bool is_exec = role == exec_argument;
  const os::Signals signals(std::array{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT});
  for (const int ignored : {SIGPIPE, SIGTTOU, SIGXFSZ}) (void)signal(ignored, SIG_IGN);
  // What an `exec` leaves behind in an instance is the instance's.
  if (!is_exec || !spec.is_instance) prctl(PR_SET_CHILD_SUBREAPER, 1);
  return is_exec ? run_exec(spec, signals) : run_job(spec, signals);
}

}  // namespace
}  // namespace tranche::init

int main(int argc, char** argv) {
  const auto status = tranche::init::run({argv, argv + argc});
  if (status) return *status;
  fmt::print(stderr, "{}\n", status.error().message);
  return tranche::launch::own_failure_status;
}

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
#include "programs/init/door.h"
#include "programs/init/errands.h"
#include "programs/init/hosted.h"
#include "programs/init/instance.h"
#include "programs/init/kept_root.h"
#include "programs/init/pod.h"
#include "programs/init/reader.h"
#include "programs/init/saved_context.h"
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

Result<int> run_job(const launch::LaunchSpec& spec, const os::Signals& signals) {
  // The runtime passed these on as they were, and the command is to inherit none.
  for (const int fd : {launch::listener_fd, launch::exec_listener_fd, launch::output_fd})
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  if (spec.uid_and_gid) TRY(appear_as(spec.uid_and_gid->first, spec.uid_and_gid->second));
  const auto context = TRY(read_context(spec));
  if (spec.in_container) register_driver();
  if (spec.is_instance) return keep_instance(context, spec, signals);
  auto log = TRY(open_log(spec));
  auto caller = spec.attached ? TRY(accept_caller(signals)) : os::Fd();
  auto output = TRY(open_output(context, spec));
  auto streams = TRY(spec.attached ? greet(caller, std::exchange(output, {}), false)
                     : spec.stream ? streams_like(*spec.stream, std::move(output))
                                   : detached_streams(std::move(output)));
  Company company{std::move(caller), std::move(log), os::Fd(launch::exec_listener_fd)};
  StreamKeeper keeper("", spec.stream ? StreamKeeper::Role::awaited : StreamKeeper::Role::optional);
  company.keeper = &keeper;
  return see_through(context, spec, std::move(streams), std::move(company), signals);
}

Result<int> supervise_as(std::string_view role, const launch::LaunchSpec& spec) {
  const bool is_for_a_caller = role == exec_argument || role == rejoin_argument;
  const os::Signals signals(std::array{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT});
  for (const int ignored : {SIGPIPE, SIGTTOU, SIGXFSZ}) (void)signal(ignored, SIG_IGN);
  // What an `exec` leaves behind in an instance is the instance's.
  if (!is_for_a_caller || !spec.is_instance) prctl(PR_SET_CHILD_SUBREAPER, 1);
  return is_for_a_caller ? serve_caller(spec, signals, role == exec_argument)
                         : run_job(spec, signals);
}

Result<int> run(const std::vector<std::string>& arguments) {
  const auto role = arguments.size() > 1 ? arguments[1] : "";
  const std::vector<std::string> rest(arguments.begin() + std::min<long>(std::ssize(arguments), 2),
                                      arguments.end());
  if (role == "hosted" && !rest.empty()) return become_hosted(rest);
  if (const auto errand = errand_named(role)) return errand(rest);
  if (role == launch::install_argument) return install_in_pod();
  if (role == launch::keep_root_argument) return keep_root(rest);
  if (role == launch::connect_argument) return connect_in_pod(rest);
  if (role == launch::messages_argument) return tell_messages();
  if (role == launch::meet_argument) return meet_peers();
  if (role == launch::linger_argument) return linger();
  if (role == launch::fetch_argument) return fetch_files(rest);
  if (role == launch::discard_argument) return discard_files();
  if (role == launch::pod_argument)
    return lead_pod(rest, [](const launch::LaunchSpec& spec) { return supervise_as("", spec); });
  const auto spec = launch::decode_plan(TRY(os::read_file(launch::plan_path)));
  if (role == launch::sshd_argument) return become_sshd(spec, rest.empty() ? "" : rest.front());
  return supervise_as(role, spec);
}

}  // namespace
}  // namespace tranche::init

int main(int argc, char** argv) {
  const auto status = tranche::init::run({argv, argv + argc});
  if (status) return *status;
  fmt::print(stderr, "{}\n", status.error().message);
  return tranche::launch::own_failure_status;
}

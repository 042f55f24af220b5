#include "programs/init/command.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "core/text.h"
#include "launch/paths.h"
#include "os/files.h"
#include "os/process.h"
#include "programs/init/account.h"

namespace tranche::init {
namespace {

[[noreturn]] void give_up(int report_fd, int status, const std::string& message) {
  os::write_all(report_fd, message + '\n');
  _exit(status);
}

/// Returns a descriptor on which `init`'s standard error can still be reached.
int place_descriptors(const std::vector<Placement>& placements) {
  // Copied above all the targets first, so that placing one cannot overwrite another.
  const int above = std::ranges::max_element(placements, {}, &Placement::number)->number + 1;
  const int report_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, above);
  std::vector<std::pair<int, int>> moves;
  moves.reserve(placements.size());
  for (const auto& [number, fd] : placements) {
    moves.emplace_back(fcntl(fd.get(), F_DUPFD_CLOEXEC, above), number);
  }
  for (const auto& [from, to] : moves) dup2(from, to);
  return report_fd;
}

void adopt_limits(const launch::Context& context, const launch::LaunchSpec& spec) {
  for (const auto& wanted : context.limits) {
    const auto resource = static_cast<__rlimit_resource_t>(wanted.resource);
    rlimit limit{};
    if ((resource == RLIMIT_MEMLOCK && spec.locks_memory) || getrlimit(resource, &limit) != 0)
      continue;
    limit.rlim_max = std::min<rlim_t>(limit.rlim_max, wanted.hard);
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, wanted.soft);
    setrlimit(resource, &limit);
  }
}

/// Returns the launch spec with that user's variables, under any that the image sets.
Result<launch::LaunchSpec> become_images_user(launch::LaunchSpec spec) {
  if (spec.user.empty()) return spec;
  const auto account = TRY(account_named(spec.user));
  // Both are `init`'s own pipes or terminals, and programs open them again as /dev/stdout.
  for (const int output : {STDOUT_FILENO, STDERR_FILENO})
    std::ignore = fchown(output, account.uid, static_cast<gid_t>(-1));
  TRY(become(account));
  spec.variables.insert(spec.variables.begin(), account.variables.begin(), account.variables.end());
  return spec;
}

void adopt_settings(const launch::Context& context) {
  umask(context.umask);
  setpriority(PRIO_PROCESS, 0, context.niceness);
  if (!context.cpus.empty()) {
    cpu_set_t allowed{};
    for (const auto cpu : context.cpus) CPU_SET(cpu, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
  for (int number = 1; number < NSIG; ++number) {
    const bool ignored = std::ranges::count(context.ignored_signals, number) > 0;
    (void)signal(number, ignored ? SIG_IGN : SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

bool exists(const std::string& program) {
  if (program.find('/') != std::string::npos) return os::is_present(program) || errno != ENOENT;
  const auto path = os::environment_variable("PATH");
  return std::ranges::any_of(split(path, ':'), [&](std::string_view folder) {
    return os::is_present(os::Path(folder) / program);
  });
}

[[noreturn]] void become_command(const launch::Context& context, const launch::LaunchSpec& spec,
                                 const Streams& streams) {
  setpgid(0, 0);
  if (streams.terminal) tcsetpgrp(streams.terminal.get(), getpid());
  const int report_fd = place_descriptors(streams.of_command);
  // An image need not have the folder that it names.
  if (std::error_code ignored; spec.in_container)
    create_directories(os::Path(context.directory), ignored);
  // A home may be away.
  const bool any_will_do = spec.in_container || spec.is_instance;
  if (chdir(context.directory.c_str()) != 0 && (!any_will_do || chdir("/") != 0)) {
    give_up(report_fd, launch::own_failure_status,
            os::cannot("enter {} in the sandbox", context.directory).value().message +
                ".\nCheck that it exists, and that the server's sandbox.trees takes it in.");
  }
  auto as_user = become_images_user(spec);
  if (!as_user) give_up(report_fd, launch::own_failure_status, as_user.error().message);
  // A caller under `taskset` has left the job fewer CPUs than it was granted.
  if (const auto allowed = std::ssize(context.cpus);
      allowed > 0 && allowed < sysconf(_SC_NPROCESSORS_ONLN))
    as_user->threads = std::min(spec.threads, static_cast<int>(allowed));
  const auto environment = launch::environment_for(context, *as_user);
  auto variables = os::c_strings(environment);
  const auto arguments = os::c_strings(context.command);
  adopt_settings(context);
  adopt_limits(context, spec);
  // Set first, so that the search uses the caller's PATH.
  environ = variables.data();
  const auto& program = context.command.front();
  execvp(program.c_str(), arguments.data());

  const int error = errno;
  const auto cause = os::cannot("run {}", program).value().message;
  // The error alone does not say: a folder on PATH that cannot be read gives "permission denied".
  if (!exists(program)) give_up(report_fd, 127, program + ": command not found");
  if (error == ENOENT) give_up(report_fd, 127, program + ": its interpreter was not found");
  give_up(report_fd, 126, cause);
}

/// It reaps the dead ones.
std::vector<pid_t> living_children() {
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
  const auto text =
      os::read_file(fmt::format("/proc/self/task/{}/children", getpid())).value_or("");
  std::vector<pid_t> children;
  for (const auto word : split(trim(text), ' ')) {
    if (const auto child = parse_integer<pid_t>(word)) children.push_back(*child);
  }
  return children;
}

}  // namespace

Result<pid_t> start_command(const launch::Context& context, const launch::LaunchSpec& spec,
                            const Streams& streams) {
  const pid_t child = fork();
  if (child < 0) return os::cannot("start the command");
  if (child == 0) become_command(context, spec, streams);
  // Here as well, so that the group exists before any signal is sent to it.
  setpgid(child, child);
  return child;
}

void end_descendants(pid_t command, bool told_to_end) {
  using namespace std::chrono_literals;
  const auto kill_at = std::chrono::steady_clock::now() + 1s;
  std::set<pid_t> asked;
  // Each death hands over the dead process's children, so this goes on until none is left.
  for (auto left = living_children(); !left.empty(); left = living_children()) {
    for (const pid_t child : left) {
      if (!told_to_end) {
        if (std::chrono::steady_clock::now() >= kill_at) kill(child, SIGKILL);
      } else if (getpgid(child) != command && asked.insert(child).second) {
        // The command's own group has had the signal.
        kill(child, SIGTERM);
      }
    }
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace tranche::init

#include "cli/jobs/inheritance.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "os/unix_socket.h"

namespace tranche::cli {
namespace {

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

bool shares_files_with(const Session& session) {
  const auto said = lowercase(os::environment_variable("TRANCHE_LOGIN_NODE"));
  return session.is_local() || said == "1" || said == "true" || said == "yes";
}

Result<launch::Context> inherited_context(std::vector<std::string> command) {
  std::error_code gone;
  launch::Context context{.command = std::move(command),
                          .directory = std::filesystem::current_path(gone),
                          .umask = umask(0),
                          .niceness = getpriority(PRIO_PROCESS, 0)};
  umask(context.umask);
  if (gone) {
    return fail(Code::invalid_state,
                "cannot tell the current folder: {}.\nChange to one that exists.", gone.message());
  }
  context.environment = os::own_environment();
#ifdef __linux__
  // Another system numbers these in its own way.
  for (int resource = 0; resource < RLIMIT_NLIMITS; ++resource) {
    if (rlimit limit{}; getrlimit(static_cast<__rlimit_resource_t>(resource), &limit) == 0) {
      context.limits.push_back({resource, limit.rlim_cur, limit.rlim_max});
    }
  }
  if (cpu_set_t allowed{}; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) context.cpus.push_back(cpu);
    }
  }
  for (int signal = 1; signal < NSIG; ++signal) {
    if (is_ignored(signal)) context.ignored_signals.push_back(signal);
  }
#endif
  return context;
}

Result<launch::Context> moved_to(const std::string& folder, launch::Context context) {
  std::error_code failure;
  // The slash makes a file an error too.
  if (!folder.empty()) context.directory = canonical(os::Path(folder + '/'), failure);
  if (failure || folder.empty()) {
    return fail(Code::invalid_argument,
                "cannot start in \"{}\": {}.\nGive --directory a folder that exists.",
                printable(folder), failure ? failure.message() : "it is empty");
  }
  for (auto& entry : context.environment) {
    if (entry.starts_with("PWD=")) entry = "PWD=" + context.directory;
  }
  return context;
}

Result<StagedContext> stage_context(Session& session, launch::Context context, bool durably) {
  if (!session.is_local()) {
    // They number this machine's.
    context.cpus.clear();
    auto bytes = encode(context);
    if (bytes.size() > launch::largest_sent_context)
      return fail(Code::too_large,
                  "the variables come to over 512 KiB.\nPut large values in a file.");
    return StagedContext{
        TRY(session.upload("POST", {{"environments"}}, std::move(bytes))).at("id")};
  }
  const auto staged = TRY(session.call("POST", {{"contexts"}}));
  auto file = TRY(os::open_file(staged.at("path").get<std::string>(), O_WRONLY | O_NOFOLLOW));
  if (flock(file.get(), LOCK_EX) != 0 || !os::write_all(file.get(), encode(context)) ||
      (durably && fsync(file.get()) != 0)) {
    return os::cannot("save your environment on the server's disk");
  }
  return StagedContext{staged.at("id"), std::move(file)};
}

std::vector<int> inherited_descriptors() {
  std::vector<int> descriptors;
  // Only a caller on the server passes descriptors. /dev/fd is a link that a bare system lacks.
  for (const auto& name : os::names_in("/proc/self/fd")) {
    // All of Tranche's own are close-on-exec.
    const int fd = parse_integer<int>(name).value_or(-1);
    if (fcntl(fd, F_GETFD) == 0) descriptors.push_back(fd);
  }
  std::ranges::sort(descriptors);
  descriptors.resize(std::min(descriptors.size(), os::most_descriptors));
  return descriptors;
}

std::vector<int> unless_ignored(std::vector<int> signals) {
  std::erase_if(signals, is_ignored);
  return signals;
}

}  // namespace tranche::cli

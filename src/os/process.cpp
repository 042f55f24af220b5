#include "os/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "core/text.h"
#include "os/signals.h"

#ifdef __linux__
#include <sys/syscall.h>
#else
#include <crt_externs.h>

#include <mach-o/dyld.h>
#define environ (*_NSGetEnviron())
#endif

namespace tranche::os {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> spawn(const Program& program) {
  auto descriptors = program.descriptors;
  descriptors.resize(std::max<std::size_t>(descriptors.size(), 3), -1);
  const int count = static_cast<int>(descriptors.size());
  // Copied above the targets first, so that placing one cannot overwrite the source of another.
  std::vector<Fd> sources;
  for (const int fd : descriptors) {
    sources.emplace_back(fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, count));
    if (fd >= 0 && !sources.back()) return cannot("start {}", program.arguments.front());
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; const auto& source : sources) {
    if (source) {
      posix_spawn_file_actions_adddup2(&actions, source.get(), target++);
    } else {
      posix_spawn_file_actions_addopen(&actions, target++, "/dev/null", O_RDWR, 0);
    }
  }
  // Libraries open descriptors without close-on-exec, the driver's and the listeners' among them.
#ifdef __linux__
  posix_spawn_file_actions_addclosefrom_np(&actions, count);
  constexpr short closes_the_rest = 0;
#else
  constexpr short closes_the_rest = POSIX_SPAWN_CLOEXEC_DEFAULT;
#endif
  posix_spawn_file_actions_addchdir_np(&actions, program.folder.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // In a session of its own, a Ctrl-C meant for the server does not reach it.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            closes_the_rest |
                                            (program.stays_in_session ? 0 : POSIX_SPAWN_SETSID));

  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.arguments.front().c_str(), &actions, &attributes,
                  c_strings(program.arguments).data(), c_strings(program.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  errno = error;
  return cannot("start {}", program.arguments.front());
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return shell_status(status);
}

Result<Finished> run(std::vector<std::string> arguments, int keeps) {
  auto output = TRY(make_pipe());
  const auto child =
      TRY(spawn({.arguments = std::move(arguments),
                 .environment = {fmt::format("PATH={}", system_path)},
                 .descriptors = {-1, output.write.get(), output.write.get(), keeps}}));
  output.write.reset();
  auto text = read_to_end(output.read.get(), "a program's output");
  return Finished{wait_for(child), std::string(trim(text.value_or("")))};
}

std::optional<Path> find_program(const std::string& name) {
  const auto runnable = [](const Path& path) { return access(path.c_str(), X_OK) == 0; };
  if (name.find('/') != std::string::npos) {
    return runnable(name) ? std::optional(std::filesystem::absolute(name)) : std::nullopt;
  }
  const auto folders = fmt::format("{}:{}", environment_variable("PATH"), system_path);
  for (const auto folder : split(folders, ':')) {
    if (folder.starts_with('/') && runnable(Path(folder) / name)) return Path(folder) / name;
  }
  return std::nullopt;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> own_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Path own_program() {
  std::error_code unknown;
#ifdef __linux__
  return std::filesystem::read_symlink("/proc/self/exe", unknown);
#else
  std::array<char, 4096> path{};
  std::uint32_t size = path.size();
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::absolute(path.data(), unknown);
#endif
}

#ifdef __linux__
Fd watch_process(pid_t pid) {
  return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}
#endif

ProcessFacts facts_of(pid_t pid) {
  const auto status = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const auto sizes = read_file(fmt::format("/proc/{}/statm", pid)).value_or("");
  // After the name, which may have anything in it: the state, and from the twelfth the times.
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  const auto pages = split(sizes, ' ');
  if (fields.size() < 15 || pages.size() < 3) return {};
  const auto number = [](std::string_view text) {
    return parse_integer<std::int64_t>(text).value_or(0);
  };
  const auto ticks =
      number(fields[11]) + number(fields[12]) + number(fields[13]) + number(fields[14]);
  const auto name = status.find('(') + 1;
  return {status.substr(name, status.rfind(')') - name), lowercase(fields[0]) == "t",
          std::chrono::milliseconds(ticks * 1000 / sysconf(_SC_CLK_TCK)),
          (number(pages[1]) - number(pages[2])) * sysconf(_SC_PAGESIZE)};
}

}  // namespace tranche::os

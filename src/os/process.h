#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"
#include "os/files.h"

namespace tranche::os {

/// The PATH of what the server starts: only folders that root alone can write.
inline constexpr std::string_view system_path = "/usr/sbin:/usr/bin:/sbin:/bin";

/// A program to start. No shell is involved, and it inherits only what is listed here.
struct Program {
  /// The first is an absolute path.
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  /// The child's descriptors 0, 1, 2 and so on. -1, and any of the first three not given, is
  /// /dev/null.
  std::vector<int> descriptors;
  /// Where it starts.
  Path folder = "/";
  /// Whether a Ctrl-C at our terminal reaches it too.
  bool stays_in_session = false;
};

Result<pid_t> spawn(const Program& program);

/// Its status, as a shell reports it.
int wait_for(pid_t child);

struct Finished {
  int status = 0;
  /// Standard output and error together.
  std::string output;
};

/// It inherits `keeps` too, as its descriptor 3.
Result<Finished> run(std::vector<std::string> arguments, int keeps = -1);

/// Looks on PATH, then in the system's folders. A name with a slash is only checked.
std::optional<Path> find_program(const std::string& name);

/// `execve`'s form of `strings`, which must outlive it.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Empty if it is not set.
std::string environment_variable(const char* name);

/// NAME=VALUE.
std::vector<std::string> own_environment();

std::string host_name();

/// The file that this process runs.
Path own_program();

/// Becomes readable when the process has ended. Empty if it is already gone.
Fd watch_process(pid_t pid);
/// What /proc says of a process.
struct ProcessFacts {
  std::string name;
  /// By a signal or a debugger.
  bool is_stopped = false;
  /// With that of the children that it has reaped.
  std::chrono::milliseconds cpu_time{};
  /// In memory, and not of a file.
  std::int64_t private_bytes = 0;
};

/// Blank if it has gone.
ProcessFacts facts_of(pid_t pid);

}  // namespace tranche::os

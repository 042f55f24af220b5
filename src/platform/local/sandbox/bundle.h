#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/files.h"
#include "platform/local/runtime.h"
#include "platform/local/sandbox/cgroups.h"

namespace tranche::local {

/// What the owner of a job whose sandbox never ran is told.
std::string could_not_be_made(std::string_view cause);

/// The folder of one attempt, and what can be learnt from it. All that is known of a sandbox is
/// here, so a server that has just restarted knows as much as the one that started it.
class Bundle {
 public:
  explicit Bundle(os::Path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] const os::Path& folder() const { return folder_; }
  [[nodiscard]] std::string attempt() const { return folder_.filename(); }

  // Where the job's user attaches, and runs further commands. Nothing else here is open to them.
  [[nodiscard]] os::Path socket() const { return folder_ / "socket"; }
  [[nodiscard]] os::Path exec_socket() const { return folder_ / "exec"; }
  /// The OCI bundle.
  [[nodiscard]] os::Path inner() const { return folder_ / "bundle"; }
  [[nodiscard]] os::Path plan() const { return inner() / "plan"; }
  [[nodiscard]] os::Path lock() const { return inner() / "lock"; }
  [[nodiscard]] os::Path monitor_pid_file() const { return inner() / "conmon.pid"; }
  [[nodiscard]] os::Path init_pid_file() const { return inner() / "init.pid"; }
  [[nodiscard]] os::Path init_messages() const { return inner() / "init.log"; }
  /// Where conmon leaves the exit status. Nothing else writes here, so even a try that finds no
  /// room leaves the time of the ending, as the folder's own.
  [[nodiscard]] os::Path exit_folder() const { return inner() / "exit"; }
  /// What the sandbox has as `launch::status_path`.
  [[nodiscard]] os::Path spare_status() const { return inner() / "status"; }
  [[nodiscard]] os::Path runtime_messages() const { return inner() / "runtime.log"; }

  [[nodiscard]] Result<> record_cgroup(const Cgroup& cgroup) const;
  /// Takes the room that `record_stop` will need.
  [[nodiscard]] Result<> make_room_for_stop() const;
  /// Why it is being ended, for `read_exit`. The store may have no room for that.
  void record_stop(const Stop& stop) const;
  /// Absent where the server is not root.
  [[nodiscard]] std::optional<Cgroup> cgroup() const;

  /// False only if conmon has certainly not run anything.
  [[nodiscard]] bool may_have_run() const;
  /// Whether a conmon that has yet to leave its pid holds the lock.
  [[nodiscard]] bool is_launching() const;
  /// Becomes readable when conmon ends. Empty if it is not running.
  [[nodiscard]] os::Fd watch_monitor() const;

  [[nodiscard]] std::vector<pid_t> pids() const;
  /// Present only while `init` is running.
  [[nodiscard]] std::optional<pid_t> init_pid() const;
  [[nodiscard]] Bytes memory_in_use() const;
  [[nodiscard]] Duration cpu_time() const;
  /// With no freezer, its processes are stopped and continued by signals.
  void set_frozen(bool frozen) const;
  /// Returns whether there were any.
  [[nodiscard]] bool kill_processes() const;

  /// What `init` has said so far.
  [[nodiscard]] std::string messages() const;
  /// Call it once conmon and all the processes are gone.
  [[nodiscard]] Exit read_exit(Bytes memory_limit) const;

 private:
  os::Path folder_;
};

}  // namespace tranche::local

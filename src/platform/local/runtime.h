#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/state.h"

namespace tranche::local {

/// How an attempt ended, as far as the machine can tell.
struct Exit {
  /// `exited`, `out_of_memory`, `start_failed` or `lost`, or that of a stop which was not
  /// committed.
  EndReason reason = EndReason::exited;
  std::string message;
  std::optional<int> exit_code;
  /// Absent if it is not known.
  std::optional<Time> at;
  /// Its node failed to start it, through no fault of the job's, so another try may well work.
  bool is_false_start = false;
  /// The machine went down under it.
  bool is_by_reboot = false;
  /// As in an outcome.
  std::string kept_folder;
};

/// How a step of pausing or resuming ended.
struct PauseEnd {
  /// After `undone` the job runs as it did before it was to be paused. After `stuck` it is in no
  /// state to go on.
  enum class Kind : std::uint8_t { done, undone, stuck };

  Kind kind = Kind::done;
  /// One line, unless it is `done`.
  std::string why;
};

/// Why such a job is never given to the driver: once one rank is locked, calls on the others hang.
inline constexpr const char* several_ranks =
    "it has several CUDA processes on several cards, as an NCCL job has, and the driver hangs on "
    "those";

enum class Force : std::uint8_t { terminate, kill };

/// Runs attempts. Every call states what should be so, is safe to repeat, also after a crash, and
/// returns without waiting for a process.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Changes at each boot of the machine.
  [[nodiscard]] virtual std::string boot_id() const = 0;
  /// Since that boot. Setting the clock does not move it.
  [[nodiscard]] virtual Duration uptime() const = 0;

  /// Starts the job's attempt unless it has been started before, or its partition is still to be
  /// cut. A failure shows in `exit_of`.
  virtual void ensure_started(const Job& job) = 0;

  /// Present once the last process of the attempt is gone, and from then until `remove_attempt`.
  virtual std::optional<Exit> exit_of(const Job& job) = 0;

  virtual void stop(const Job& job, Force force) = 0;

  /// Whether commands can be run in an attempt that has been started.
  virtual bool is_up(const Job& job) = 0;
  /// Begins the step of pausing or resuming that the job is at, unless that is under way or over.
  /// Call it once that is committed.
  virtual void ensure_pause_step_begun(const Job& job) = 0;
  /// Present once that step is over.
  virtual std::optional<PauseEnd> end_of_pause_step(const Job& job) = 0;

  /// The host memory that an attempt has, less caches.
  [[nodiscard]] virtual Bytes memory_of(const Job& job) const = 0;
  [[nodiscard]] virtual Duration cpu_time_of(const Job& job) const = 0;
  /// Whether a connection, or data on one, waits at a published port of an instance's run.
  [[nodiscard]] virtual bool has_visitor(const Job& job) const = 0;

  /// Whether its owner can run commands in an attempt, which they do without the server.
  virtual void set_enterable(const Job& /*job*/, bool /*is_enterable*/) {}
  /// Whether all the disks that an instance has had are where they belong.
  [[nodiscard]] virtual bool has_disks_of(const Instance& /*instance*/) const { return true; }

  /// Begins the instance's disk task unless it is under way. Call it once that is committed.
  virtual void ensure_disk_task_begun(const Instance& instance) = 0;
  /// Present, once, when that is over.
  virtual std::optional<Result<>> end_of_disk_task(const Instance& instance) = 0;

  /// Deletes all that the attempt has on the machine but its log. Call it once its end is
  /// committed.
  virtual void remove_attempt(const Job& job) = 0;
  /// Call it once no job that has that context can start again. An instance's stays until that is
  /// deleted.
  virtual void discard_context(const Job& job) = 0;

  /// Deletes what belongs to none of the state's jobs.
  virtual void sweep(const State& state) = 0;
  /// The same for environments alone, which is quick.
  virtual void sweep_contexts(const State& /*state*/) {}

  /// Whether the `tranche run` of an attached job is still there.
  [[nodiscard]] virtual bool caller_present(const Job& job) const = 0;

  /// Whether a job could listen on that TCP port now.
  [[nodiscard]] virtual bool is_port_free(int port) const = 0;
};

}  // namespace tranche::local

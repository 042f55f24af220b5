#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/fleet/report.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

namespace tranche::platform {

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
  /// What is known of it only now.
  ResourceUsage usage;
  /// The end of what a command that failed wrote. May be empty.
  std::string last_output;
  /// Somebody else has taken its pod or its node away.
  bool is_by_eviction = false;
};

/// Why such a job is never given to the driver: once one rank is locked, calls on the others hang.
inline constexpr const char* several_ranks =
    "it has several CUDA processes on several cards, as an NCCL job has, and the driver hangs on "
    "those";

/// What the platform says of an instance.
struct InstanceNews {
  /// Whether commands can be run in it.
  bool is_up = false;
  /// Present once its disk task is over.
  std::optional<Result<>> disk_task;
};

/// What the platform says of a job that has an attempt, or a caller who waits.
struct JobNews {
  /// Present once the attempt's last process is gone, and until `reconcile` is told of its end.
  std::optional<Exit> exit;
  /// Present once the step of pausing or resuming that the job is at is over.
  std::optional<PauseEnd> pause_end;
  /// Whether the `tranche run` of an attached job has left while that is queued or paused.
  bool has_lost_its_caller = false;
};

/// What should be so after a round.
struct Desired {
  /// After `refused`, the state is as it was last committed, but for stops that others depend on.
  /// After `unknown` the store cannot be read, and the state is blank.
  enum class Commit : std::uint8_t { done, refused, unknown };

  Commit commit = Commit::done;
  SchedulerInput input;
  const Plan& plan;
  const std::vector<NodeInfo>& sites;
  /// The state's jobs that have attempts.
  std::span<const Job* const> attempts;
  /// Those that have just finished, and those that have been queued again, as they were before.
  std::span<const Job> ended;
};

/// What an attempt's processes hold and do, where they are on the server's own machine.
class ProcessMeter {
 public:
  virtual ~ProcessMeter() = default;

  /// Of host memory, less caches.
  [[nodiscard]] virtual Bytes memory_of(const Job& job) const = 0;
  [[nodiscard]] virtual Duration cpu_time_of(const Job& job) const = 0;
  /// Whether a connection, or data on one, waits at a published port of an instance's run.
  [[nodiscard]] virtual bool has_visitor(const Job& job) const = 0;
};

/// Runs attempts. Each call is safe to repeat, also after a crash, and waits for no process.
class Executor {
 public:
  virtual ~Executor() = default;

  /// It changes whenever all attempts are lost at once.
  [[nodiscard]] virtual std::string boot_id() const = 0;
  /// Since then, by the clock that charges are counted on.
  [[nodiscard]] virtual Duration uptime(Time now) const = 0;

  /// Takes over what was begun before. It is called whenever the state has been read.
  virtual Result<> recover(const State& state, store::Lookup& past) = 0;
  /// Fills in what only it can decide of a job's new attempt, before that is committed.
  virtual void prepare(Attempt& attempt, const Job& job, const State& state, Time now) = 0;

  virtual JobNews observe(const Job& job, Time now) = 0;
  virtual InstanceNews observe(const Instance& instance, const State& state) = 0;
  virtual void reconcile(const Desired& desired) = 0;

  [[nodiscard]] virtual const ProcessMeter* meter() const { return nullptr; }
  /// Where there is no meter: what the attempt's node last said.
  [[nodiscard]] virtual std::optional<ResourceUsage> reported_usage(const Job& /*job*/) const {
    return std::nullopt;
  }
  /// Likewise, once it has said how a step of pausing ended.
  [[nodiscard]] virtual const PauseReport* reported_pause(const Job& /*job*/) const {
    return nullptr;
  }
  /// Refuses an attempt that, as it has been run, cannot be made to give its cards up.
  [[nodiscard]] virtual Result<> check_can_pause(const Job& /*job*/) const { return {}; }
};

}  // namespace tranche::platform

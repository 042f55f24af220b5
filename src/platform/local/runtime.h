#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/state.h"
#include "platform/executor.h"

namespace tranche::local {

using platform::Exit;

enum class Force : std::uint8_t { terminate, kill };

/// The executor of one machine. It turns what is desired into steps, which a subclass takes. Each
/// step states what should be so, is safe to repeat after a crash, and waits for no process.
class Runtime : public platform::Executor, public platform::ProcessMeter {
 public:
  Result<> recover(const State& state, store::Lookup& past) final;
  void prepare(Attempt& attempt, const Job& job, const State& state, Time now) final;
  platform::JobNews observe(const Job& job, Time now) final;
  platform::InstanceNews observe(const Instance& instance, const State& state) final;
  void reconcile(const platform::Desired& desired) final;
  [[nodiscard]] const ProcessMeter* meter() const final { return this; }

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

  /// Whether its owner can run commands in an attempt, which they do without the server.
  virtual void set_enterable(const Job& /*job*/, bool /*is_enterable*/) {}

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

 private:
  void act_on_attempt(const Job& job, const State& state, Time now);

  Time next_sweep_;
  Time contexts_swept_at_;
};

}  // namespace tranche::local

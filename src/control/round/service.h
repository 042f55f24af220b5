#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>
#include <vector>

#include "control/round/controller.h"
#include "os/fd.h"

namespace tranche::control {

/// Gives a Controller a thread and a clock, and lets any other thread use it. Commands that arrive
/// while one commit is being made share the next.
class Service {
 public:
  struct Hooks {
    /// Sleeps until the machine needs attention, the descriptor is readable or the time has passed.
    std::function<void(int, Duration)> wait;
    /// Called after each round.
    std::function<void(const Controller&)> settled;
    /// Called before the commands of each round, while the state is known. May be empty.
    std::function<void(Controller&, Time)> look;
  };

  /// It records its changes only once it cannot fail.
  using Command = std::function<Result<>(Controller&, Time)>;

  explicit Service(Controller controller) : controller_(std::move(controller)) {}

  void run(const Hooks& hooks, const std::stop_token& stopped);

  /// Returns once what the command recorded is on disk. If that is anything, `audit` is added to
  /// the audit log in the same commit.
  Result<> change(Command command, std::optional<AuditRecord> audit = {});
  /// Call it before `run`. The command comes before anything is scheduled, and nobody waits for it.
  void before_first_round(Command command) { inbox_.push_back({std::move(command), {}, {}, {}}); }

  /// `look` sees only what is committed.
  template <typename Look>
  auto read(Look look) {
    const std::scoped_lock locked(mutex_);
    return look(std::as_const(controller_));
  }

  void observe(Sample sample);
  void observe(DiskUse use);

  using Condition = std::function<bool(const State&)>;

  /// Calls `then`, which must not block, once `condition` holds, or after `longest`.
  void when(Condition condition, Duration longest, std::function<void()> then);

 private:
  using Clock = std::chrono::steady_clock;

  struct Pending {
    Command command;
    std::optional<AuditRecord> audit;
    std::promise<Result<>> answer;
    Result<> result;
  };
  struct Watcher {
    Condition condition;
    Clock::time_point until;
    std::function<void()> then;
  };

  std::vector<Pending> take_inbox();
  /// Answers each of `batch`, and returns how long it may sleep.
  Duration round(const Hooks& hooks, std::vector<Pending>& batch);
  Duration wake_watchers(Duration longest);

  os::Bell bell_;

  std::mutex inbox_mutex_;
  std::vector<Pending> inbox_;
  bool closed_ = false;

  std::mutex mutex_;
  Controller controller_;
  std::list<Watcher> watchers_;
  /// The next round begins by then.
  Clock::time_point wakes_at_;
};

}  // namespace tranche::control

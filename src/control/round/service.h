#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>
#include <vector>

#include "control/round/snapshot.h"
#include "os/fd.h"
#include "platform/platform.h"

namespace tranche::control {

class Controller;

/// Gives a Controller a thread and a clock, and lets any other thread read it and send it commands.
/// Commands that arrive while one commit is being made share the next.
class Service {
 public:
  using Command = std::function<Result<std::vector<Change>>(const Snapshot&, Time)>;

  /// No round runs while it lives, so ask the service for nothing else until it has gone.
  class LockedSnapshot {
   public:
    LockedSnapshot(std::mutex& mutex, const Snapshot& it) : locked_(mutex), snapshot_(&it) {}
    const Snapshot& operator*() const { return *snapshot_; }
    const Snapshot* operator->() const { return snapshot_; }

   private:
    std::scoped_lock<std::mutex> locked_;
    const Snapshot* snapshot_;
  };

  /// Both must outlive it.
  Service(Controller& controller, platform::Platform& platform)
      : controller_(&controller), platform_(&platform) {}

  // Call these before `run`. Nobody waits for such a command, and it comes before any others.
  void before_first_round(Command command) { inbox_.push_back({std::move(command), {}, {}, {}}); }
  void before_each_round(Command command) { before_.push_back(std::move(command)); }
  void after_each_round(std::function<void(const Snapshot&)> look) {
    after_.push_back(std::move(look));
  }

  void run(const std::stop_token& stopped);

  /// It has only what is committed.
  LockedSnapshot snapshot();
  template <typename Look>
  auto read(Look look) {
    return look(*snapshot());
  }

  /// Returns once the command's changes are on disk. If it has any, `audit` is added to the audit
  /// log in the same commit.
  Result<> change(Command command, std::optional<AuditRecord> audit = {});
  /// The same for a command that yields one change or a list, which it returns.
  template <typename Decide>
  auto commit(Decide decide, std::optional<AuditRecord> audit = {}) {
    std::invoke_result_t<Decide, const Snapshot&, Time> decided = Failure(Error{});
    const auto committed = change(
        [&](const Snapshot& view, Time now) -> Result<std::vector<Change>> {
          decided = decide(view, now);
          if (!decided) return Failure(decided.error());
          if constexpr (std::ranges::range<decltype(*decided)>) {
            return std::vector<Change>(decided->begin(), decided->end());
          } else {
            return std::vector<Change>{*decided};
          }
        },
        std::move(audit));
    if (!committed) decided = Failure(committed.error());
    return decided;
  }
  /// Counts as work in an instance's run, and wakes it if it was paused for having none.
  Result<> note_visit(JobId run);

  /// Has the controller take in the inventory's news now, between rounds.
  void take_news();
  void observe(DiskUse use);
  void judge_guard(const Result<>& proof);
  void allow_moves_on(const std::string& model);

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
  Result<> record(const Command& command, Time now);
  /// Answers each of `batch`, and returns how long it may sleep.
  Duration round(std::vector<Pending>& batch);
  Duration wake_watchers(Duration longest);

  os::Bell bell_;

  std::mutex inbox_mutex_;
  std::vector<Pending> inbox_;
  bool closed_ = false;

  std::mutex mutex_;
  Controller* controller_;
  platform::Platform* platform_;
  std::vector<Command> before_;
  std::vector<std::function<void(const Snapshot&)>> after_;
  std::list<Watcher> watchers_;
  /// The next round begins by then.
  Clock::time_point wakes_at_;
};

}  // namespace tranche::control

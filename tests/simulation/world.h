#pragma once

// All that outlives the simulated server: its disk, its machine and the clocks.

#include <functional>
#include <random>
#include <set>
#include <stdexcept>

#include "platform/local/runtime.h"
#include "store/store.h"

namespace tranche::simulation {

/// Unwinds the server from wherever it is, as SIGKILL would end it.
struct Crash : std::exception {};

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw Violation(fmt::format(otherwise, std::forward<Args>(args)...));
}

/// The one source of chance, the same on every platform.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  int under(std::int64_t bound) {
    return static_cast<int>(random_() % static_cast<std::uint64_t>(bound));
  }
  bool one_in(int times) { return under(times) == 0; }
  /// The container must not be empty.
  const auto& among(const auto& all) { return *std::next(all.begin(), under(std::ssize(all))); }

 private:
  std::mt19937_64 random_;
};

struct Counts {
  std::int64_t steps = 0;
  std::int64_t crashes = 0;
  std::int64_t failed_commits = 0;
  std::int64_t attempts = 0;
  /// Against what really happened.
  std::int64_t checked = 0;
  // How often each was found after a round, and so checked.
  std::int64_t open_windows = 0;
  std::int64_t spent_budgets = 0;
  std::int64_t starts_owed = 0;
};

struct Sandbox {
  JobId job{};
  Grant grant;
  /// Present once its last process is gone.
  std::optional<platform::Exit> exit;
  std::optional<local::Force> told;
  /// False while it is paused.
  bool is_on_its_cards = true;
  int pause_step = 0;
  bool is_pausing = false;
  std::optional<PauseEnd> end_of_step;
};

/// What really became of an attempt.
struct Life {
  std::optional<Duration> began;
  std::optional<Duration> ended;
  std::optional<int> exit_code;
  /// It was never paused, and saw no reboot and no step of the clock.
  bool is_plain = true;
};

/// The real store, on a disk that fills up, under a server that may die on either side of a commit.
class Disk final : public store::Store {
 public:
  explicit Disk(std::function<void()> may_crash);

  Result<State> load() override { return real_->load(); }
  Result<> commit(std::span<const Change> changes) override;
  Result<std::optional<Job>> find_job(JobId id) override { return real_->find_job(id); }
  Result<std::vector<Job>> find_jobs(const store::JobQuery& query) override {
    return real_->find_jobs(query);
  }
  Result<Credits> charged_to(const store::Payer& payer) override {
    return real_->charged_to(payer);
  }
  Result<std::optional<AuditRecord>> find_receipt(const std::string& key) override {
    return real_->find_receipt(key);
  }
  store::Logs& logs() override { return real_->logs(); }

  bool is_full = false;
  /// Told of each commit that has reached the disk.
  std::function<void(std::span<const Change>)> committed;

 private:
  std::unique_ptr<store::Store> real_;
  std::function<void()> may_crash_;
};

/// It keeps Runtime's contract as the real one does: an attempt is started unless its folder is
/// there, or it is of another boot. The server may die on either side of each effect.
class Machine final : public local::Runtime {
 public:
  Machine(Dice& dice, store::Store& store, std::function<void()> may_crash)
      : dice_(&dice), store_(&store), may_crash_(std::move(may_crash)) {}

  [[nodiscard]] std::string boot_id() const override { return std::to_string(boots_); }
  [[nodiscard]] Duration uptime(Time /*now*/) const override { return uptime_; }
  void ensure_started(const Job& job) override;
  std::optional<platform::Exit> exit_of(const Job& job) override;
  void stop(const Job& job, local::Force force) override;
  bool is_up(const Job& job) override;
  void ensure_pause_step_begun(const Job& job) override;
  std::optional<PauseEnd> end_of_pause_step(const Job& job) override;
  [[nodiscard]] Bytes memory_of(const Job& /*job*/) const override { return gib(1); }
  [[nodiscard]] Duration cpu_time_of(const Job& /*job*/) const override { return {}; }
  [[nodiscard]] bool has_visitor(const Job& /*job*/) const override { return false; }
  void ensure_disk_task_begun(const Instance& instance) override;
  std::optional<Result<>> end_of_disk_task(const Instance& instance) override;
  void remove_attempt(const Job& job) override;
  void discard_context(const Job& /*job*/) override {}
  void sweep(const State& state) override;
  [[nodiscard]] bool caller_present(const Job& /*job*/) const override { return false; }
  [[nodiscard]] bool is_port_free(int /*port*/) const override { return true; }

  // What happens by itself.
  void pass(Duration length);
  void step_the_clock(Duration by);
  void exit(const std::string& attempt, int status);
  /// Some of the signals and steps of pauses that are under way take effect.
  void go_on();
  void reboot();

  [[nodiscard]] Time now() const { return now_; }
  /// By attempt.
  [[nodiscard]] const std::map<std::string, Sandbox>& sandboxes() const { return sandboxes_; }
  [[nodiscard]] const std::map<std::string, Life>& lives() const { return lives_; }
  /// The meter runs from the commit, and so also through a crash before the start.
  void note_committed(const Job& job);

  /// Whether starts and pauses may fail.
  bool is_unreliable = true;

 private:
  void spoil_lives();

  Dice* dice_;
  store::Store* store_;
  std::function<void()> may_crash_;
  Time now_{std::chrono::sys_days(std::chrono::year(2026) / 5 / 31)};
  Duration uptime_{};
  int boots_ = 0;
  std::map<std::string, Sandbox> sandboxes_;
  std::set<std::string> ever_started_;
  std::map<std::string, Life> lives_;
  std::set<std::string> disk_tasks_;
};

}  // namespace tranche::simulation

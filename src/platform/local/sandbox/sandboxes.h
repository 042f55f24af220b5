#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "os/clock.h"
#include "platform/local/runtime.h"
#include "platform/local/sandbox/launcher.h"

namespace tranche::local {

/// Runs each attempt in an OCI sandbox under conmon, which outlives the server.
class Sandboxes final : public Runtime {
 public:
  /// With a `probe`, every sandbox runs that program in place of `init`.
  Sandboxes(Launcher launcher, Spool spool, std::optional<os::Path> probe = std::nullopt);

  /// For a store that servers with other folders share. What one of those started is then lost, as
  /// after a reboot, and is never started a second time.
  void tell_apart_by(const std::string& server_id) { boot_id_ += '/' + server_id; }

  [[nodiscard]] std::string boot_id() const override { return boot_id_; }
  [[nodiscard]] Duration uptime(Time /*now*/) const override { return os::uptime(); }
  void ensure_started(const Job& job) override;
  std::optional<Exit> exit_of(const Job& job) override;
  void stop(const Job& job, Force force) override;
  bool is_up(const Job& job) override;
  void ensure_pause_step_begun(const Job& job) override;
  std::optional<PauseEnd> end_of_pause_step(const Job& job) override;
  [[nodiscard]] Bytes memory_of(const Job& job) const override;
  [[nodiscard]] Duration cpu_time_of(const Job& job) const override;
  [[nodiscard]] bool has_visitor(const Job& job) const override;
  void set_enterable(const Job& job, bool is_enterable) override;

  void ensure_disk_task_begun(const Instance& instance) override;
  std::optional<Result<>> end_of_disk_task(const Instance& instance) override;
  void remove_attempt(const Job& job) override;
  void discard_context(const Job& job) override {
    if (job.instance().empty()) spool_.discard_context(job.spec.context);
  }
  void sweep(const State& state) override;
  void sweep_contexts(const State& state) override;
  [[nodiscard]] bool caller_present(const Job& job) const override;
  [[nodiscard]] bool is_port_free(int port) const override;

  /// Sleeps until a sandbox needs another look, `other` is readable or `longest` has passed.
  void wait(int other, Duration longest) const;
  /// Waits until the sandboxes that are over have been deleted. Nothing more is deleted after that.
  void finish_deleting() { deleter_ = {}; }

 private:
  struct Tracked {
    /// Valid while a thread is still preparing it.
    std::future<Result<pid_t>> launching;
    /// The process that forks conmon, until it has been reaped.
    std::optional<pid_t> launcher;
    /// That process, and then conmon.
    os::Fd watch;
    bool asked_to_end = false;
    /// Whether it waits for something that no descriptor will announce.
    bool needs_polling = false;
    std::optional<Exit> exit;
    /// The last step of pausing or resuming that was begun, and its number.
    std::shared_future<PauseEnd> pause_step;
    int pause_step_number = 0;
    /// Valid from when a VM has ended. It is ready once its devices are the host's again.
    std::future<void> returning;
    /// Likewise for a job in a container, with `Exit::kept_folder`.
    std::shared_future<std::string> keeping;
    /// Absent until this server has seen to it.
    std::optional<bool> is_enterable;
  };

  static void note_launch(Tracked& tracked, const Result<pid_t>& child);
  std::optional<Exit> end_of_processes(const Job& job);
  void delete_later(Bundle bundle);
  void delete_until(const std::stop_token& stopped);

  Launcher launcher_;
  Spool spool_;
  std::optional<os::Path> probe_;
  std::string boot_id_;
  std::map<std::string, Tracked> tracked_;
  /// By instance.
  std::map<std::string, std::future<Result<>>> disk_tasks_;
  /// Rung when a launch, a disk task or a step of a pause is over.
  std::shared_ptr<const os::Bell> news_ = std::make_shared<os::Bell>();

  std::mutex mutex_;
  std::condition_variable_any doomed_changed_;
  std::deque<Bundle> doomed_;
  std::jthread deleter_;
};

/// The attempt that each process in a sandbox belongs to.
std::map<int, std::string> owners_of_processes(const Launcher& launcher);

}  // namespace tranche::local

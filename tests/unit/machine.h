#pragma once

#include <set>

#include <gtest/gtest.h>

#include "control/fleet/sample_reader.h"
#include "control/round/controller.h"
#include "platform/local/runtime.h"
#include "store/sql_store.h"

// What a Controller acts on.
namespace tranche::test {

/// The real store, on a disk that can be made to fail.
struct FlakyStore final : store::Store {
  Result<State> load() override { return real->load(); }
  Result<> commit(std::span<const Change> changes) override {
    return full ? fail(Code::unavailable, "disk full") : real->commit(changes);
  }
  Result<std::optional<Job>> find_job(JobId id) override { return real->find_job(id); }
  Result<std::vector<Job>> find_jobs(const store::JobQuery& query) override {
    return real->find_jobs(query);
  }

  Result<Credits> charged_to(const store::Payer& payer) override { return real->charged_to(payer); }
  Result<std::optional<AuditRecord>> find_receipt(const std::string& key) override {
    return real->find_receipt(key);
  }
  store::Logs& logs() override { return real->logs(); }

  std::unique_ptr<store::Store> real = store::open_sqlite_store(":memory:").value();
  bool full = false;
};

/// A controller of one machine, which takes its driver's samples.
struct LocalController : control::Controller {
  LocalController(const Node& its_node, const control::Settings& its_settings,
                  store::Store& its_store, platform::Executor& machine)
      : Controller(its_node, its_settings, its_store, machine),
        reader(its_node, its_settings.outside_tolerance) {}

  void observe(Sample its_sample, Time now) {
    Controller::observe(reader.read(std::move(its_sample), now), now);
  }

  control::SampleReader reader;
};

/// Checks that each effect comes after the commit that allows it.
struct Machine final : local::Runtime {
  explicit Machine(store::Store& its_store) : store(&its_store) {}

  [[nodiscard]] std::string boot_id() const override { return boot; }
  [[nodiscard]] Duration uptime(Time /*now*/) const override { return up_for; }
  void ensure_started(const Job& job) override {
    if (!sandboxes.insert(job.id).second) return;
    EXPECT_TRUE(store->find_job(job.id).value()->status.attempt);
  }
  std::optional<platform::Exit> exit_of(const Job& job) override {
    if (!sandboxes.contains(job.id) || !exits.contains(job.id)) return std::nullopt;
    return platform::Exit{.exit_code = exits.at(job.id), .at = exited_at};
  }
  void stop(const Job& job, local::Force force) override { stops[job.id] = force; }
  void remove_attempt(const Job& job) override {
    const auto stored = store->find_job(job.id).value().value();
    EXPECT_TRUE(stored.status.outcome || stored.attempt_number() > job.attempt_number());
    sandboxes.erase(job.id);
    exits.erase(job.id);
  }
  bool is_up(const Job& job) override { return sandboxes.contains(job.id); }
  void ensure_pause_step_begun(const Job& job) override {
    const auto stored = store->find_job(job.id).value().value();
    EXPECT_EQ(stored.status.attempt->pause_steps, job.status.attempt->pause_steps);
    steps[job.id] = job.status.attempt->pause_steps;
  }
  std::optional<PauseEnd> end_of_pause_step(const Job& job) override {
    if (!step_end || steps[job.id] != job.status.attempt->pause_steps) return std::nullopt;
    return step_end;
  }
  [[nodiscard]] Bytes memory_of(const Job& /*job*/) const override { return memory; }
  [[nodiscard]] Duration cpu_time_of(const Job& /*job*/) const override { return cpu_time; }
  [[nodiscard]] bool has_visitor(const Job& /*job*/) const override { return is_visited; }
  void ensure_disk_task_begun(const Instance& /*instance*/) override {}
  std::optional<Result<>> end_of_disk_task(const Instance& /*instance*/) override {
    return std::nullopt;
  }
  void discard_context(const Job& /*job*/) override {}
  [[nodiscard]] bool is_port_free(int port) const override { return port % 2 == 1; }
  void sweep(const State& /*state*/) override {}
  [[nodiscard]] bool caller_present(const Job& /*job*/) const override { return false; }

  store::Store* store;
  std::string boot = "boot";
  Duration up_for{};
  std::set<JobId> sandboxes;
  std::map<JobId, int> exits;
  std::map<JobId, local::Force> stops;
  /// The number of the last step of a pause that each job was told to take.
  std::map<JobId, int> steps;
  /// How each of those ends. Absent while they go on.
  std::optional<PauseEnd> step_end = PauseEnd{};
  // Of every job.
  Bytes memory = gib(1);
  std::optional<Time> exited_at;
  Duration cpu_time{};
  bool is_visited = false;
};

}  // namespace tranche::test

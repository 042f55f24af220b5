#pragma once

#include "launch/log_file.h"
#include "os/clock.h"
#include "platform/kube/client/writer.h"
#include "platform/kube/mirror/cluster_cache.h"
#include "platform/local/runtime.h"

namespace tranche::kube {

/// Tells the controller what has become of each attempt's pod. It starts and stops none itself:
/// wanted.h works those writes out from the state as a whole.
class PodExecutor final : public local::Runtime {
 public:
  /// Both must outlive it.
  PodExecutor(ClusterCache& cache, Writer& writer) : cache_(&cache), writer_(&writer) {}

  // A cluster never boots, and its replicas share only the time of day.
  [[nodiscard]] std::string boot_id() const override { return "cluster"; }
  [[nodiscard]] Duration uptime() const override { return os::now().time_since_epoch(); }

  std::optional<local::Exit> exit_of(const Job& job) override;
  bool is_up(const Job& job) override;
  std::optional<Result<>> end_of_disk_task(const Instance& instance) override;
  void remove_attempt(const Job& job) override;

  void ensure_started(const Job& /*job*/) override {}
  void stop(const Job& /*job*/, local::Force /*force*/) override {}
  void ensure_disk_task_begun(const Instance& /*instance*/) override {}
  void sweep(const State& /*state*/) override {}

  // A pod is never paused, and has no context or port of the host.
  void ensure_pause_step_begun(const Job& /*job*/) override {}
  std::optional<local::PauseEnd> end_of_pause_step(const Job& /*job*/) override { return {}; }
  [[nodiscard]] Bytes memory_of(const Job& /*job*/) const override { return {}; }
  [[nodiscard]] Duration cpu_time_of(const Job& /*job*/) const override { return {}; }
  [[nodiscard]] bool has_visitor(const Job& /*job*/) const override { return false; }
  void discard_context(const Job& /*job*/) override {}
  [[nodiscard]] bool caller_present(const Job& /*job*/) const override { return false; }
  [[nodiscard]] bool is_port_free(int /*port*/) const override { return false; }

 private:
  ClusterCache* cache_;
  Writer* writer_;
};

}  // namespace tranche::kube

#pragma once

#include "platform/executor.h"
#include "platform/kube/look.h"
#include "platform/kube/pods/explainer.h"
#include "platform/kube/pods/introducer.h"

namespace tranche::kube {

/// Runs attempts as pods. After each look it lists the writes that would make Kubernetes match.
class PodExecutor final : public platform::Executor {
 public:
  explicit PodExecutor(Look& look) : look_(&look) {}

  // A cluster never boots, and its replicas share only the time of day.
  [[nodiscard]] std::string boot_id() const override { return "cluster"; }
  [[nodiscard]] Duration uptime(Time now) const override { return now.time_since_epoch(); }

  Result<> recover(const State& state, store::Lookup& past) override;
  void prepare(Attempt& attempt, const Job& job, const State& state, Time now) override;
  platform::JobNews observe(const Job& job, Time now) override;
  platform::InstanceNews observe(const Instance& instance, const State& state) override;
  void reconcile(const platform::Desired& desired) override;
  [[nodiscard]] std::optional<ResourceUsage> reported_usage(const Job& job) const override;
  [[nodiscard]] const PauseReport* reported_pause(const Job& job) const override;
  [[nodiscard]] Result<> check_can_pause(const Job& job) const override;

 private:
  std::optional<platform::Exit> exit_of(const Job& job, Time now);
  /// Absent while its node is still to say.
  std::optional<std::string> kept_folder_of(const Job& job, Time now);
  std::string key_of_disk_task(const Instance& instance);
  std::optional<Result<>> end_of_disk_task(const Instance& instance);
  void dismiss(std::span<const Job> jobs);

  Look* look_;
  Explainer explainer_;
  Introducer introducer_;
  bool has_recovered_ = false;
  /// By instance: the number of the task that is under way.
  std::map<std::string, int> disk_tasks_;
  int disk_tasks_begun_ = 0;
  /// By attempt: when it was first seen to have ended, until its end has been committed.
  std::map<std::string, Time> ended_at_;
};

}  // namespace tranche::kube

#pragma once

#include <memory>

#include "control/round/service.h"
#include "platform/kube/mirror/mirror.h"
#include "platform/kube/pods/explainer.h"
#include "platform/kube/pods/pod_executor.h"
#include "platform/kube/pools/membership.h"
#include "platform/kube/pools/provisioner.h"

namespace tranche::kube {

/// Joins a cluster to the controller's rounds: before one it brings the state up to what the API
/// server says, and after its commit it has the cluster made to match. It must last as long as the
/// process.
class KubePlatform {
 public:
  /// `cache` has its settings, and no objects yet.
  static Result<std::unique_ptr<KubePlatform>> start(const ClusterCache& cache,
                                                     std::function<bool()> may_write);
  KubePlatform(ClusterCache cache, std::unique_ptr<Writer> writer);

  /// Returns false if `interrupt` became readable before all had been listed.
  bool wait_until_listed(int interrupt);
  /// Call it before the first round: an earlier leader may have left a cancelled job's pod.
  void recall(const std::vector<Job>& latest);
  /// Whether the API server answers. Any thread may ask.
  [[nodiscard]] bool is_in_touch() const;

  local::Runtime& runtime() { return runtime_; }
  control::Service::Hooks hooks();

 private:
  struct Heard {
    Time renewed_at;
    /// By the machine's uptime.
    Duration at{};
  };

  void catch_up();
  void wait(int bell, Duration longest);
  void look(control::Controller& controller, Time now);
  void listen_for_reports();
  /// Tells the controller of the pods and the nodes as they are now.
  Fleet take_snapshot(control::Controller& controller, Time now);
  /// Returns whether a pool changed.
  bool review_pools(control::Controller& controller, const Fleet& fleet, Time now);
  void act(const control::Controller& controller);

  ClusterCache cache_;
  std::unique_ptr<Writer> writer_;
  PodExecutor runtime_{cache_, *writer_};
  os::Bell bell_;
  Mirror<SpaceFacts> spaces_;
  Mirror<NodeFacts> nodes_;
  Mirror<LeaseFacts> leases_;
  Mirror<PodFacts> pods_;

  Provisioner provisioner_{*cache_.settings};
  Explainer explainer_;
  std::map<std::string, Heard> heard_;
  LastBusy last_busy_;
  /// What the last look found, less the jobs that it recorded.
  Adoptions adoptions_;

  // By the machine's uptime. A look takes long in a large cluster, so the next waits in proportion.
  std::optional<Duration> looking_since_;
  Duration not_before_{};
  Duration not_after_{};
  Duration next_growth_{};
  bool has_news_ = true;
  bool has_looked_ = false;
};

}  // namespace tranche::kube

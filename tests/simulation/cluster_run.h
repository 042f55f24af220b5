#pragma once

#include "control/round/controller.h"
#include "platform/kube/kube_inventory.h"
#include "platform/kube/pod_source.h"
#include "platform/kube/pods/pod_executor.h"
#include "tests/simulation/kubernetes.h"

namespace tranche::simulation {

/// One seed on the Kubernetes platform.
class ClusterRun {
 public:
  /// With `fatal_point`, the server dies at that one point alone, or nowhere if it is 0.
  ClusterRun(std::uint64_t seed, std::optional<std::int64_t> fatal_point, Counts& counts);

  /// Returns how many points the server could have died at.
  std::int64_t play(int steps);
  [[nodiscard]] int step() const { return step_; }

 private:
  /// All that dies with a leader.
  struct Leader {
    Leader(Kubernetes& cluster, const kube::ClusterCache& blank, store::Store& store)
        : look{&cluster, blank},
          controller(inventory.fleet(), {.policy = {.pause = false}}, store, executor) {}

    kube::Look look;
    kube::KubeInventory inventory{look, "cluster"};
    kube::PodSource source{look};
    kube::PodExecutor executor{look};
    control::Controller controller;
  };

  void may_crash();
  void serve(bool takes_commands);
  void send_a_command(control::Controller& controller);
  void check_at_end();

  Dice dice_;
  Dice crash_dice_;
  std::optional<std::int64_t> fatal_point_;
  Counts* counts_;
  std::int64_t points_ = 0;
  int step_ = 0;
  kube::Settings settings_;
  Disk disk_{[this] { may_crash(); }};
  Kubernetes cluster_{dice_, disk_, [this] { may_crash(); }};
  std::unique_ptr<Leader> leader_;
  /// Those whose callers heard that they were accepted, and those who are still to hear.
  std::vector<JobId> accepted_;
  std::vector<JobId> submitted_;
};

}  // namespace tranche::simulation

#pragma once

#include "platform/kube/look.h"
#include "platform/kube/pools/membership.h"
#include "platform/workload_source.h"

namespace tranche::kube {

/// Makes jobs of the pods that people create, and sizes the pools to the work that waits.
class PodSource final : public platform::WorkloadSource {
 public:
  explicit PodSource(Look& look) : look_(&look) {}

  void follow_work(const State& state, Time now, const platform::Yield& yield) override;
  bool follow_demand(const SchedulerInput& input, const Plan& plan,
                     const platform::Yield& yield) override;

 private:
  Look* look_;
  LastBusy last_busy_;
  /// By the link's uptime.
  Duration next_growth_{};
};

}  // namespace tranche::kube

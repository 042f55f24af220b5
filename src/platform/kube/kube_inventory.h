#pragma once

#include <functional>

#include "control/round/service.h"
#include "platform/inventory.h"
#include "platform/kube/look.h"

namespace tranche::kube {

/// The nodes as Kubernetes and their own reports describe them.
class KubeInventory final : public platform::Inventory {
 public:
  KubeInventory(Look& look, std::string name);

  /// `examine` reads it.
  void report_on(control::Service& service) { service_ = &service; }

  [[nodiscard]] const Node& fleet() const override { return fleet_; }
  bool poll() override;
  platform::FleetSnapshot take_snapshot(const State& state, Time now) override;
  std::vector<Check> examine(bool thorough) override;

 private:
  Look* look_;
  Node fleet_;
  control::Service* service_ = nullptr;
};

}  // namespace tranche::kube

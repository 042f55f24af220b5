#pragma once

#include <mutex>

#include "control/fleet/sample_reader.h"
#include "device/monitor.h"
#include "platform/local/cards/guard_proof.h"
#include "platform/local/cards/move_proof.h"
#include "platform/local/cards/pacer.h"
#include "platform/local/vm/loans.h"

namespace tranche::local {

/// This machine's cards: it samples and cuts them, paces their shares, and tests them.
class LocalInventory final : public platform::Inventory {
 public:
  /// All that it is given must outlive it.
  LocalInventory(const Config& config, const device::Nvml& nvml, const Launcher& launcher,
                 os::Path folder)
      : config_(&config),
        nvml_(&nvml),
        launcher_(&launcher),
        folder_(std::move(folder)),
        reader_(fleet(), config.settings.outside_tolerance) {}

  /// Call it before the first round.
  Result<> start(control::Service& service, const std::vector<device::Partitioner>& partitioners,
                 Loans& loans, const Spool& spool);
  /// Logs what is wrong, once the cards have been cut to suit the state.
  void finish_starting();
  /// Proves the guard if that is still to be done, and tests the cards that are out of service.
  void run_due_tests();

  [[nodiscard]] const Node& fleet() const override { return launcher_->options().node; }
  bool poll() override;
  platform::FleetSnapshot take_snapshot(const State& state, Time now) override;
  void refresh() override { monitor_->refresh(); }
  std::vector<Check> examine(bool thorough) override;

 private:
  [[nodiscard]] std::vector<Check> usual_checks() const;

  const Config* config_;
  const device::Nvml* nvml_;
  const Launcher* launcher_;
  os::Path folder_;
  control::SampleReader reader_;
  control::Service* service_ = nullptr;
  std::unique_ptr<Probe> probe_;
  std::unique_ptr<GuardProof> proof_;
  std::unique_ptr<MoveProof> move_proof_;
  std::unique_ptr<device::Monitor> monitor_;
  std::mutex mutex_;
  std::optional<Sample> unread_;
};

}  // namespace tranche::local

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "device/driver.h"
#include "device/gpm_gauge.h"
#include "device/nvml_calls.h"
#include "model/fleet/sample.h"

namespace tranche::device {

/// NVML's steps for one card's MIG mode and partitions. They need root, and any can hang.
class MigCard {
 public:
  enum class Switch : std::uint8_t { done, in_use, needs_reset };

  /// A GPU instance. It has capabilities only if one compute instance spans it.
  struct Instance {
    PartitionSample sample;
    nvml::GpuInstance handle = nullptr;
    std::vector<nvml::ComputeInstance> computes;
  };

  MigCard(std::shared_ptr<const nvml::Calls> calls, std::size_t index, Driver driver);

  /// Absent on a card that has no MIG.
  [[nodiscard]] std::optional<bool> is_on() const;
  [[nodiscard]] Result<Switch> set_mode(bool on) const;
  /// It can change with the mode.
  [[nodiscard]] Result<int> minor_number() const;

  // These need the mode on.
  [[nodiscard]] Result<MigGeometry> geometry() const;
  [[nodiscard]] Result<std::vector<Instance>> instances(const MigGeometry& geometry) const;
  [[nodiscard]] Result<> cut(const MigProfile& profile, int start) const;
  /// Fails while a process is on it.
  [[nodiscard]] Result<> merge(const Instance& instance);

  /// Since the last call for that instance. Only Hopper and later cards know it.
  std::optional<int> utilization_of(unsigned instance);
  void forget_gauges() { gauges_.clear(); }

 private:
  [[nodiscard]] nvml::Device card() const { return calls_->devices.at(index_); }
  [[nodiscard]] std::vector<nvml::ComputeProfile> compute_profiles(nvml::GpuInstance handle) const;
  [[nodiscard]] Result<Instance> describe(nvml::GpuInstance handle,
                                          const MigProfile& profile) const;
  Result<> add_access(PartitionSample& sample) const;

  std::shared_ptr<const nvml::Calls> calls_;
  std::size_t index_;
  Driver driver_;
  std::map<unsigned, GpmGauge> gauges_;
};

}  // namespace tranche::device

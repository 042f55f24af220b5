#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "device/driver.h"

namespace tranche::device {

/// A simulated server. What is absent is left to the server's defaults.
struct Demo {
  std::string name;
  std::optional<std::string> zone;
  std::optional<std::string> generation;
  MilliCpus cpus;
  Bytes memory;
  // Each has one for each card.
  std::vector<CardModel> cards;
  std::vector<MigSetting> mig;
  /// The address of a real PCI device that a VM gets for it. Empty for most.
  std::vector<std::string> devices;
  std::string driver_version = "580.178.04";

  /// Reads `file`, or the built-in description if it is empty.
  static Result<Demo> load(const os::Path& file, const Catalog& catalog);

  /// Fills `folder` with the stand-in driver from `parts`, as src/programs/simdriver/machine.h lays
  /// it out. Jobs that already use the folder are not disturbed.
  [[nodiscard]] Result<Driver> install(const os::Path& parts, const os::Path& folder) const;

  /// Gives the stand-in's cards their `passthrough`, and their vGPU types a sysfs in `folder`.
  [[nodiscard]] Result<> survey(std::vector<Card>& found, const os::Path& folder) const;
};

}  // namespace tranche::device

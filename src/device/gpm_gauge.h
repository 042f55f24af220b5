#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "device/nvml_calls.h"

namespace tranche::device {

/// One of the performance counters that Hopper and later cards have.
class GpmGauge {
 public:
  /// In percent, since the last call. `take` fills a sample of the card or the partition, and is
  /// called only if the driver has GPM.
  std::optional<double> read(const nvml::Calls& calls, unsigned metric,
                             const std::function<nvml::Status(nvml::GpmSample)>& take);

 private:
  std::shared_ptr<nvml::OpaqueGpmSample> last_;
  std::chrono::steady_clock::time_point at_;
  std::optional<double> percent_;
};

}  // namespace tranche::device

#include "device/gpm_gauge.h"

#include <cmath>

namespace tranche::device {

using namespace nvml;

std::optional<double> GpmGauge::read(const Calls& calls, unsigned metric,
                                     const std::function<Status(GpmSample)>& take) {
  // The driver renews its counters ten times a second.
  constexpr std::chrono::milliseconds shortest_interval{200};
  const auto now = std::chrono::steady_clock::now();
  if (last_ && now - at_ < shortest_interval) return percent_;
  const auto before = std::exchange(*this, {}).last_;
  GpmSample handle = nullptr;
  if (calls.nvmlGpmSampleGet == nullptr || calls.nvmlGpmMigSampleGet == nullptr ||
      calls.nvmlGpmSampleAlloc(&handle) != success) {
    return std::nullopt;
  }
  const std::shared_ptr<OpaqueGpmSample> sample(handle, calls.nvmlGpmSampleFree);
  if (take(handle) != success) return std::nullopt;
  last_ = sample;
  at_ = now;
  if (!before) return std::nullopt;

  GpmMetrics metrics{gpm_metrics_version, 1, before.get(), handle, {}};
  auto& busy = metrics.metrics.front();
  busy.id = metric;
  if (calls.nvmlGpmMetricsGet(&metrics) == success && busy.status == success &&
      std::isfinite(busy.value))
    percent_ = busy.value;
  return percent_;
}

}  // namespace tranche::device

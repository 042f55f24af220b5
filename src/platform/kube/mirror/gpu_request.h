#pragma once

#include <optional>
#include <string>

#include "core/json_fwd.h"
#include "core/quantity.h"
#include "core/result.h"

namespace tranche::kube {

/// What a pod asks for of GPUs, however it says so.
struct GpuRequest {
  /// 0 if it asks for none.
  int gpus = 0;
  /// Of a share: its size, or else its part of a card in thousandths.
  std::optional<Bytes> memory;
  std::optional<int> part;
  std::optional<int> compute;
  std::optional<std::string> mig;
  /// The one that gets a share or a partition.
  std::string container;
  /// Whether it would rather be paused than evicted. A card that the device plugin has given stays
  /// that pod's for as long as it lives.
  bool may_pause = false;

  /// Otherwise the device plugin serves it.
  [[nodiscard]] bool needs_a_claim() const { return memory || part || compute || mig || may_pause; }
};

/// From NVIDIA's and HAMi's resources, KAI's annotations, and those that `restate` leaves.
Result<GpuRequest> gpu_request_of(const Json& pod);

/// Takes the resources of an ask that needs a claim out of the pod, since no node has them, and
/// says the same in annotations.
void restate(Json& pod, const GpuRequest& ask);

}  // namespace tranche::kube

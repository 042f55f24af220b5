#pragma once

#include <memory>
#include <vector>

#include "device/nvml_calls.h"
#include "model/fleet/sample.h"

namespace tranche::device {

/// The Xid errors that the driver reports. Those from before a card is listened to are not kept.
class XidEvents {
 public:
  explicit XidEvents(std::shared_ptr<const nvml::Calls> calls);
  ~XidEvents();
  XidEvents(const XidEvents&) = delete;
  XidEvents& operator=(const XidEvents&) = delete;

  /// Does nothing for a card that is listened to already.
  void listen_to(std::size_t card);
  /// Adds those that have come since the last call. It never waits.
  void collect(Sample& sample) const;

 private:
  std::shared_ptr<const nvml::Calls> calls_;
  /// Null if the driver gives none.
  nvml::EventSet events_ = nullptr;
  std::vector<bool> listening_;
};

}  // namespace tranche::device

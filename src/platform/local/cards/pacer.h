#pragma once

#include <memory>
#include <vector>

#include "control/jobs/isolation.h"
#include "device/nvml.h"
#include "platform/local/sandbox/pause_step.h"

namespace tranche::local {

/// Holds shares to their parts of their cards' time, by freezing each for moments. It works on a
/// thread of its own, which is never joined, since the driver may hang it.
///
/// Each hold is for a set time and is kept by tranche-pause. So neither a hung driver nor the
/// server's death leaves a job frozen.
class Pacer {
 public:
  Pacer(device::Nvml nvml, Pauser pauser);

  void set_shares(control::PacedShares shares) const;

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;
};

}  // namespace tranche::local

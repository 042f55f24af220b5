#pragma once

#include "control/round/service.h"
#include "platform/local/cards/probe.h"

namespace tranche::local {

/// Tests each condemned card whose time has come and whose jobs have gone, and records the result.
/// It must read as well to the driver and, unless it is cut into partitions, run the probe.
void test_condemned_cards(control::Service& service, Probe& probe);

/// For the errors that came while no server listened. Call it before the service runs.
void condemn_by_kernel_log(control::Service& service, const os::Path& log, const Node& node);

}  // namespace tranche::local

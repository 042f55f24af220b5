#pragma once

#include <optional>
#include <vector>

#include "control/fleet/utilization_means.h"
#include "platform/inventory.h"

namespace tranche::control {

/// Makes snapshots of one machine from what its driver says.
class SampleReader {
 public:
  SampleReader(Node node, Bytes outside_tolerance)
      : node_(std::move(node)), outside_tolerance_(outside_tolerance) {}

  platform::FleetSnapshot read(Sample sample, Time now);

 private:
  Node node_;
  Bytes outside_tolerance_;
  Sample last_;
  UtilizationMeans loads_;
  /// By card: since when outside processes have held more than is tolerated.
  std::map<std::size_t, Time> outside_since_;
};

}  // namespace tranche::control

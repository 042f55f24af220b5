#pragma once

#include <string>

#include "platform/kube/pools/node_state.h"

namespace tranche::node {

/// For Prometheus: DCGM's figures with the labels of the pods that hold the cards, and what each
/// share uses.
std::string metrics_of(const kube::NodeState& known, const Report& report);

}  // namespace tranche::node

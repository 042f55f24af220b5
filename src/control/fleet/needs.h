#pragma once

#include <vector>

#include "model/instances/instance.h"
#include "model/jobs/job.h"

// Which capabilities a piece of work needs of its node. Admission checks them here, and nowhere
// else.

namespace tranche::control {

using Needs = std::vector<Capability>;

Needs needs_of(const ContainerSpec& container);
Needs needs_of(const Job& job);
Needs needs_of(const Instance& instance);

/// Refuses, in the platform's own words, the first that the node lacks.
Result<> check_node_can(const Needs& needs, const Node& node);

}  // namespace tranche::control

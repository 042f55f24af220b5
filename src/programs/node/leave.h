#pragma once

#include "core/result.h"

namespace tranche::node {

/// Lifts every gate of Tranche's, and takes its labels off the nodes. For when it has been
/// uninstalled.
Result<> leave();

}  // namespace tranche::node

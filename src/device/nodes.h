#pragma once

// Device nodes. NVIDIA's libraries make theirs on first use, which they cannot do in a sandbox or a
// container, so a machine that has just booted lacks some.

#include <vector>

#include "device/driver.h"

namespace tranche::device {

/// Makes those that any CUDA program needs, and loads the nvidia-uvm module for that.
Result<> make_missing_nodes(const Driver& driver);

/// A driver that has a root of its own makes the card's node in that root's /dev alone.
Result<os::Path> ensure_node_of(const Driver& driver, const Card& card);

/// The two capabilities that open a compute instance. It makes their nodes if they are missing.
Result<std::vector<int>> capabilities_of(const Driver& driver, int card_minor,
                                         unsigned gpu_instance, unsigned compute_instance);

/// The card's nodes under /dev/dri, which renderers open. None unless nvidia-drm is loaded.
std::vector<os::Path> drm_nodes_of(const Driver& driver, const Card& card);

/// Those of the host's RDMA adapters that it opens to every user.
std::vector<os::Path> rdma_nodes();

/// Leaves the host's nodes of the cards to root alone, or opens them to all again. Jobs have nodes
/// of their own.
Result<> set_nodes_closed(const Driver& driver, const Node& node, bool closed);

}  // namespace tranche::device

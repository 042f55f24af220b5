#pragma once

#include "model/fleet/capabilities.h"

namespace tranche::kube {

/// Those of a cluster's nodes.
inline const Capabilities& cluster_capabilities() {
  using enum Capability;
  const auto lack = [](Capability it, const char* what, const char* instead) {
    return std::pair(
        it, Error{Code::invalid_argument,
                  fmt::format("{} works on one server, and not on a cluster.\n{}", what, instead)});
  };
  static const Capabilities all({lack(vms, "a VM", "Use a container."),
                                 lack(local_callers, "handing a job its caller's own descriptors",
                                      "Submit it over the network, with a token.")},
                                "this is a cluster");
  return all;
}

}  // namespace tranche::kube

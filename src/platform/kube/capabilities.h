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
  static const Capabilities all(
      {lack(vms, "a VM", "Use a container."),
       lack(network_limits, "a size with network limits", "Choose another: tranche sizes"),
       lack(local_disks, "a size with local disks", "Choose another: tranche sizes"),
       lack(local_callers, "handing a job its caller's own descriptors",
            "Submit it over the network, with a token."),
       lack(pause, "pausing", "Cancel or stop it instead."),
       lack(compute_shares, "--strict-compute", "Leave it out."),
       lack(job_files, "keeping a finished job's files",
            "Have it write to a --volume, or use `tranche cp` while it runs."),
       lack(instance_files, "cp from a stopped instance", "Start it first."),
       lack(registry_logins, "a login to a registry",
            "Give the nodes' runtime its credentials, or the jobs' service account an "
            "imagePullSecret.")},
      "this is a cluster");
  return all;
}

}  // namespace tranche::kube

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
  // The refusal of `exec` is completed with the command that enters the job's own pod.
  static const Capabilities all(
      {lack(sandbox_instances, "a sandbox instance", "Name an --image."),
       lack(vms, "a VM", "Use a container."),
       lack(volumes, "--volume",
            "Leave it out: a job with no --image has the operator's shared trees."),
       lack(published_ports, "--publish", "Use kubectl port-forward, or a Service."),
       lack(web_ports, "opening a web port", "Use: kubectl port-forward"),
       lack(ssh_keys, "--ssh-key", "Use kubectl exec."),
       lack(network_limits, "a size with network limits", "Choose another: tranche sizes"),
       lack(local_disks, "a size with local disks", "Choose another: tranche sizes"),
       lack(dedicated, "--dedicated", "Choose a size that has all of a node's cards."),
       lack(output_files, "--output", "Redirect it in the command, or use: tranche logs"),
       lack(local_callers, "work that inherits its caller's terminal or environment",
            "Submit it over the network, with a token."),
       lack(exec, "exec or ssh", ""), lack(pause, "pausing", "Cancel or stop it instead."),
       lack(compute_shares, "--strict-compute", "Leave it out."),
       lack(job_files, "keeping a job's files",
            "Have it write to the operator's shared trees, or use: kubectl cp"),
       lack(instance_files, "cp", "Use: kubectl cp"),
       lack(growing_disks, "growing a disk",
            "Raise the request of the instance's PersistentVolumeClaim."),
       lack(snapshots, "a snapshot", "Take a VolumeSnapshot of the instance's claim."),
       lack(registry_logins, "a login to a registry",
            "Give the nodes' runtime its credentials, or the jobs' service account an "
            "imagePullSecret.")},
      "this is a cluster");
  return all;
}

}  // namespace tranche::kube

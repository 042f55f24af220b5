#pragma once

#include "device/driver.h"
#include "launch/context.h"
#include "model/jobs/job.h"
#include "platform/local/sandbox/oci_config.h"

namespace tranche::local {

// What turns a sandbox into a container. These mount things, so call them on a thread that has left
// the host's mounts, with the stage set.

/// Whose the job's processes and files are on the host. In a container that is who root is.
UnixIdentity host_identity_of(const Job& job);

struct ContainerSources {
  /// What the image's layers are relative to.
  os::Path layers;
  /// Has its own disk.
  os::Path folder;
  /// One for each of the container spec's, opened as its owner.
  std::vector<os::Fd> volumes;
};

/// Gives `spec` the image's files over a disk, its volumes, and ids that are not root's on the
/// host.
Result<> add_root_of_image(SandboxSpec& spec, const Job& job, const ContainerSpec& container,
                           const Image& image, const ContainerSources& sources);

/// Gives it the driver under /usr/local/nvidia, nodes of its own for `spec`'s devices, and the
/// means to run the host's programs whatever libraries the image has.
Result<> add_driver_to_image(SandboxSpec& spec, launch::LaunchSpec& plan,
                             const device::Driver& driver, bool has_gpu);

}  // namespace tranche::local

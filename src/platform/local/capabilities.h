#pragma once

#include "model/fleet/capabilities.h"

namespace tranche::local {

/// Those of a server that is not root.
inline Capabilities rootless_capabilities() {
  auto lacking = Capabilities().lacking();
  for (const auto& [capability, what] : {std::pair(Capability::containers, "containers"),
                                         {Capability::vms, "VMs"},
                                         {Capability::published_ports, "published ports"},
                                         {Capability::network_limits, "a size's network limits"},
                                         {Capability::local_disks, "local disks"}}) {
    lacking[capability] = {
        Code::permission_denied,
        fmt::format("this server is not root, so it cannot give {}.\nServe as root, or do without.",
                    what)};
  }
  lacking[Capability::compute_shares] = {Code::unavailable,
                                         "a share's time cannot be capped here, since the server "
                                         "is not root.\nLeave --strict-compute out."};
  return {std::move(lacking), "the server is not root"};
}

}  // namespace tranche::local

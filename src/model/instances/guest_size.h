#pragma once

#include <algorithm>

#include "model/fleet/node.h"

namespace tranche {

struct GuestSize {
  int vcpus = 1;
  Bytes memory;

  /// What it really gets: less than this where the node's CPUs and memory are simulated, and one
  /// vCPU without KVM. QEMU 7.2 emulates several in a way that can hang Linux when it patches its
  /// own code, and libvirt cannot ask for the safe way, which is one thread for them all.
  [[nodiscard]] GuestSize on(const Hypervisor& host) const {
    return {host.has_kvm ? std::min(vcpus, host.most_vcpus.value_or(vcpus)) : 1,
            std::min(memory, host.most_memory.value_or(memory))};
  }
};

}  // namespace tranche

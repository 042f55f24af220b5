#pragma once

#include <algorithm>

#include "model/node.h"

namespace tranche {

struct GuestSize {
  int vcpus = 1;
  Bytes memory;

  /// What it really gets: less than this only where the node's CPUs and memory are simulated.
  [[nodiscard]] GuestSize on(const Hypervisor& host) const {
    return {std::min(vcpus, host.most_vcpus.value_or(vcpus)),
            std::min(memory, host.most_memory.value_or(memory))};
  }
};

}  // namespace tranche

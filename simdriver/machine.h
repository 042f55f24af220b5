#pragma once

// The stand-in driver lives in a folder that `tranche serve --demo` fills:
//
//   lib/, bin/            the library, under NVIDIA's names, and its programs
//   state/machine         a Machine
//   state/memory          what each process holds
//   state/faults/INDEX    a word that makes a card misbehave: lost, ecc, mig or hang
//   dev/                  device nodes; absent inside a sandbox, where /dev decides
//
// It finds the folder from its own path, so no variable can show a process another card.

#include <array>
#include <cstdint>

#include "guard/rm_api.h"

namespace tranche::sim {

struct Card {
  std::array<char, 96> product;
  std::array<char, 48> uuid;
  std::uint64_t total_bytes;
  std::uint64_t reserved_bytes;
  std::uint32_t minor;
  std::uint32_t numa_node;
  std::uint32_t pcie_switch;
  /// Cards with the same number are linked. 0 is none.
  std::uint32_t nvlink_group;
};

struct Machine {
  std::uint32_t card_count;
  std::array<Card, rm::most_devices> cards;
};

}  // namespace tranche::sim

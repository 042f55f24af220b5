#pragma once

// The stand-in driver lives in a folder that `tranche serve --demo` fills:
//
//   lib/, libexec/        the library, under NVIDIA's names, and its programs
//   bin/                  scripts that run those on that library, as the host's loader would
//   etc/, usr/            manifests for EGL, Vulkan and OpenCL
//   state/machine         a Machine
//   state/memory          what each process holds
//   state/kernels/INDEX   the work that each process has queued on a card
//   state/mig/INDEX       a card's MIG mode and instances
//   state/mig-minors      the number of each capability node
//   state/devices         the major number of each module
//   state/faults/INDEX    words that make a card misbehave; docs/guides/demo.md lists them
//   sys/                  the part of sysfs that has the cards' vGPU types
//   dev/                  device nodes; absent inside a sandbox, where /dev decides
//
// It finds the folder from its own path, or in a container at /usr/local/nvidia, so no variable can
// show a process another card.

#include <array>
#include <cstdint>

#include "programs/guard/rm_api.h"

namespace tranche::sim {

inline constexpr std::uint32_t instance_ids = 15;

/// Of a GPU instance. That of its first compute instance is the next.
constexpr std::uint32_t capability_of(std::uint32_t card_minor, std::uint32_t instance) {
  return 3 + 9 * (card_minor * instance_ids + instance);
}

constexpr std::uint32_t pci_bus_of(std::uint32_t card) {
  return 0x10 + card * 4;
}

struct Profile {
  std::array<char, 24> name;
  std::uint64_t bytes;
  std::uint32_t id;
  std::uint32_t compute_units;
  std::uint32_t memory_units;
  /// A bit for each memory unit at which it may start.
  std::uint32_t starts;
  std::uint32_t most_at_once;
  std::uint32_t multiprocessors;
};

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
  std::uint32_t profile_count;
  std::array<Profile, 8> profiles;
};

struct Machine {
  std::uint32_t card_count;
  std::array<Card, rm::most_devices> cards;
  std::array<char, 32> driver;
  /// By card: the address of a real PCI device that stands for it. Empty for most.
  std::array<std::array<char, 16>, rm::most_devices> devices;
};

}  // namespace tranche::sim

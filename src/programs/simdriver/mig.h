#pragma once

// The cards' MIG modes and GPU instances. They are in a file, which a reboot would take away.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "programs/simdriver/machine.h"

namespace tranche::sim {

struct Instance {
  bool exists;
  bool has_compute;
  /// Its place among the card's profiles.
  std::uint8_t profile;
  std::uint8_t start;
};

struct MigState {
  bool on;
  bool pending;
  /// By id. 0 is never used, and so can mean the card itself.
  std::array<Instance, instance_ids> instances;
};

MigState mig_state(std::uint32_t card);
/// False unless this process may change the file, as only root may change a real card.
bool store_mig_state(std::uint32_t card, const MigState& state);

/// The profile of an instance that exists.
const Profile& profile_of(std::uint32_t card, std::uint32_t instance);

/// The instances with a compute instance whose capability nodes this process may open.
std::vector<std::uint32_t> visible_instances(std::uint32_t card);

/// Where this process's memory goes: 0 on an uncut card. Absent if it can use none of a cut one.
std::optional<std::uint32_t> own_instance(std::uint32_t card);

}  // namespace tranche::sim

#pragma once

// What the kernel module is to NVIDIA's libraries: it owns the cards and answers `ioctl` calls.

#include <cstdint>
#include <string>
#include <vector>

#include "programs/simdriver/machine.h"

namespace tranche::sim {

/// Has no cards if the library is not in a demo's folder.
const Machine& machine();

/// `name` is a path under /dev.
bool can_open_node(const std::string& name);

/// The cards whose device nodes this process may open.
std::vector<std::uint32_t> visible_cards();

std::string fault_file_of(std::uint32_t card);
/// The words in it, if any.
std::string fault_of(std::uint32_t card);

/// Makes the `ioctl` as NVIDIA's libraries do, so that it passes through the guard if that is
/// loaded.
void call_driver(unsigned request, void* argument);

template <typename Call>
void call_driver(Call& call) {
  call_driver(rm::request_of<Call>, &call);
}

/// The folder of machine.h.
const std::string& home();

}  // namespace tranche::sim

#pragma once

#include <string>
#include <string_view>

#include "control/round/draft.h"

namespace tranche::control {

// The rules for what surrounds an instance, or a job in a container.

inline constexpr Bytes usual_disk = gib(50);
/// That, or the larger disk of its VM's image.
Bytes usual_disk_of(const ContainerSpec& container);

/// The caller's own ids on the host, which they are given the first time. The identity is their
/// account's, or if they have none the first of those ids.
struct Owner {
  UnixIdentity identity;
  std::uint32_t first_id = 0;

  /// Nothing in a container may be root on the host.
  [[nodiscard]] bool needs_stand_in() const {
    return identity.uid == 0 || identity.uid == first_id;
  }
};

Result<Owner> owner_for(const Caller& caller, Draft& draft);

/// Whether that uid is one of those. It is then a process in a container, and no user.
bool is_of_a_container(std::uint32_t uid, const State& state);

/// "DIR", "DIR:TARGET", and either with ":ro".
Result<Volume> parse_volume(std::string_view text);
/// "PORT" or "HOST_PORT:PORT", perhaps after "ADDRESS:".
Result<PublishedPort> parse_port(std::string_view text);
/// Takes base64, and returns it with no line breaks.
Result<std::string> user_data_of(std::string_view base64);

/// Refuses what does not go together, and what the node's server cannot give.
Result<> check_container(const ContainerSpec& container, const Node& node);
Result<> check_disk_size(Bytes disk);
/// A share is only held to its size if the guard is loaded into the programs that have it.
Result<> check_can_hold_a_share(const ContainerSpec& container);

/// For one more disk of that size, or a snapshot of it. Zero is none.
Result<> check_disk_fits(Bytes disk, const Project& project, const Conditions& conditions);

}  // namespace tranche::control

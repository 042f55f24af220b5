#pragma once

#include <vector>

#include "os/files.h"

namespace tranche::launch {

inline constexpr const char* socket_name = "tranche.sock";
inline constexpr const char* store_name = "tranche.db";

/// Where this user's server keeps its state if it is told nothing.
os::Path default_state_folder(bool demo);

/// The sockets that a client tries if it is told nothing, in order.
std::vector<os::Path> usual_sockets();

/// Fails if a server is using the folder. It changes nothing.
Result<> check_unclaimed(const os::Path& folder);

/// Makes the folder if need be. It is this server's for as long as the descriptor is open.
Result<os::Fd> claim_state_folder(const os::Path& folder);

}  // namespace tranche::launch

#pragma once

#include <string>
#include <vector>

#include "core/result.h"
#include "launch/context.h"

namespace tranche::init {

/// For a pod: puts this image's sshd, its libraries and a new host key where a sandbox has the
/// host's.
Result<> install_sshd();

// Each of these becomes another program, and returns only if it cannot.

/// The host's program of the same name as the first argument, on the host's own libraries.
Result<int> become_hosted(std::vector<std::string> arguments);

/// An SSH server for one connection, on standard input and output. It lets in the instance's keys,
/// those in the user's own file, and `more_keys`.
Result<int> become_sshd(const launch::LaunchSpec& spec, const std::string& more_keys);

}  // namespace tranche::init

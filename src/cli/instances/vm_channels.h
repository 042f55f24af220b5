#pragma once

// The ways into a VM. Each goes through the server, as the caller.

#include "cli/parser/verbs.h"
#include "os/fd.h"

namespace tranche::cli {

Result<int> open_console(Session& session, const Arguments& typed);
Result<int> serve_vnc(Session& session, const Arguments& typed);

/// A stream to its port 22. It waits for a guest that is booting.
Result<os::Fd> reach_sshd(Session& session, const std::string& instance);
/// Joins that to standard input and output.
Result<int> proxy_to_sshd(Session& session, const std::string& instance);

}  // namespace tranche::cli

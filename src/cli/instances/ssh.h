#pragma once

#include "cli/parser/verbs.h"

namespace tranche::cli {

// SSH to an instance goes over its `exec` socket, to an sshd that serves that one connection. So an
// instance needs no port, and only its owner can knock.

/// Becomes `ssh`, or under one is its ProxyCommand.
Result<int> ssh_to_instance(Session& session, const Arguments& typed);
Result<int> print_ssh_config(Session& session, const Arguments& typed);

/// The caller's public keys, a line each. May be empty.
std::string keys_for_a_vm();

}  // namespace tranche::cli

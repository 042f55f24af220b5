#pragma once

// Named SSH keys. Each is its user's own, in whatever project.

#include "control/round/draft.h"

namespace tranche::control {

/// `public_key` is one line in OpenSSH's form. Its comment is not kept.
Result<KeyPair> add_key_pair(Draft& draft, const Caller& caller, const std::string& name,
                             std::string_view public_key);

/// Instances keep the keys that they were given.
void delete_key_pair(Draft& draft, const Caller& caller, const std::string& id);

}  // namespace tranche::control

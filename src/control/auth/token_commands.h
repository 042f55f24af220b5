#pragma once

#include <string>

#include "model/state.h"

namespace tranche::control {

/// `token` comes with the uid that its user has on this machine, if any. An administrator may make
/// one for anybody, which is what ties it to that uid. Others make their own, with their own
/// rights.
Result<Token> create_token(const Caller& caller, Token token, const State& state);

Result<RevokedToken> revoke_token(const Caller& caller, const std::string& id, const State& state);

/// The same for a key to Outscale's API. `holder` is its user, who must be able to work in its
/// project. A key's `project` may be empty, for their first.
Result<AccessKey> create_key(const Caller& caller, AccessKey key, const Caller& holder,
                             const State& state);
Result<RevokedKey> revoke_key(const Caller& caller, const std::string& id, const State& state);

}  // namespace tranche::control

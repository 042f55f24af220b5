#pragma once

#include <string>

#include "model/state.h"

namespace tranche::control {

/// `token` comes with the uid that its user has on this machine, if any. An administrator may make
/// one for anybody, which is what ties it to that uid. Others make their own, with their own
/// rights.
Result<Token> create_token(const Caller& caller, Token token, const State& state);

Result<RevokedToken> revoke_token(const Caller& caller, const std::string& id, const State& state);

}  // namespace tranche::control

#pragma once

// The authorisation code flow, with PKCE. The browser keeps the one random `verifier`, from which
// the state and the nonce follow, so the server keeps nothing for those who never come back.

#include "oidc/claims.h"

namespace tranche::oidc {

/// Where to send the browser.
Result<std::string> begin_sign_in(const Settings& settings, const std::string& redirect_uri,
                                  const std::string& verifier);

/// What the browser comes back with.
struct Return {
  std::string code;
  std::string state;
  std::string verifier;
};

Result<Person> finish_sign_in(const Settings& settings, const std::string& redirect_uri,
                              const Return& back);

/// What it says of them now. It fails as `unauthenticated` if it no longer vouches for them.
Result<Person> ask_again(const Settings& settings, const std::string& refresh_token);

}  // namespace tranche::oidc

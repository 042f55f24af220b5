#pragma once

// What a provider's answers mean.

#include "core/json_fwd.h"
#include "core/quantity.h"
#include "core/result.h"
#include "oidc/settings.h"

namespace tranche::oidc {

struct Person {
  /// It always has an @, so that nobody can be taken for one of the server's own users.
  std::string name;
  std::vector<std::string> groups;
  /// The provider's own id for them, and what to ask it again with, which may be empty.
  std::string subject;
  std::string refresh_token;
};

/// The claims of an ID token that is from this issuer, for this client and this sign-in, and has
/// time left. Its signature is not checked, so it must have come straight from the token endpoint,
/// over TLS or loopback (OpenID Connect Core 1.0, 3.1.3.7).
///
/// One that answers a refresh is for no sign-in, and has no `nonce` to match.
Result<Json> claims_in(std::string_view id_token, const Settings& settings,
                       std::optional<std::string_view> nonce, Time now);

Result<Person> person_in(const Json& claims, const Settings& settings);

/// Empty unless it is an object that has a string there.
std::string text_at(const Json& object, const std::string& key);

}  // namespace tranche::oidc

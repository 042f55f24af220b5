#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tranche::oidc {

/// deploy/tranche.toml explains each.
struct Settings {
  std::string issuer;
  std::string client_id;
  /// Empty for a public client.
  std::string client_secret;
  std::string name = "your organisation";
  std::vector<std::string> scopes{"openid", "email", "profile"};
  std::string user_claim = "email";
  std::string groups_claim = "groups";
  /// Whether an email counts though the provider does not say that it has verified it.
  bool trusts_email = false;
  /// Groups, and people as "user:NAME".
  std::vector<std::string> administrators;
  std::optional<std::string> local_domain;
};

}  // namespace tranche::oidc

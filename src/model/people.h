#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche {

struct UnixIdentity {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  /// The supplementary groups.
  std::vector<std::uint32_t> groups;
};

/// Somebody who has proved who they are, by the socket or by a token.
struct Caller {
  std::string name;
  /// Absent for an account that only has a token. It can own no sandbox, whatever it is called.
  std::optional<UnixIdentity> local;
  bool administrator = false;
  /// The project of the access key that they came with. They reach no other.
  std::optional<std::string> only_project;
};

/// Refuses what no account or group could be called.
Result<> check_account_name(std::string_view name);

struct Token {
  std::string id;
  /// Of the secret, which is kept nowhere.
  std::string hash;
  std::string user;
  /// The local user that it acts as. Never 0.
  std::optional<std::uint32_t> uid;
  bool administrator = false;
  Time created_at;
};

/// Signs requests to Outscale's API, for one user in one project.
struct AccessKey {
  std::string id;
  /// Kept as it is, since a signature cannot be checked without it.
  std::string secret;
  std::string user;
  std::optional<std::uint32_t> uid;
  bool administrator = false;
  std::string project;
  Time created_at;
};

}  // namespace tranche

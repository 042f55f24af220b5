#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"
#include "model/projects/notifications.h"

namespace tranche {

struct UnixIdentity {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  /// The supplementary groups.
  std::vector<std::uint32_t> groups;
};

/// What a token, a key or a session was made with, and so has its rights from.
struct Origin {
  /// Who signed in through the OpenID provider. May be empty.
  std::string person;
  /// A token's id. May be empty.
  std::string token;
};

/// What the OpenID provider last said of somebody.
struct Person {
  /// As the server knows them.
  std::string name;
  std::optional<std::uint32_t> uid;
  std::vector<std::string> groups;
  Time confirmed_at;
  /// The provider's own id for them, and what it is asked again with. That may be empty.
  std::string subject;
  std::string refresh_token;
};

/// Somebody who has proved who they are, by the socket, a token or a session.
struct Caller {
  std::string name;
  /// Absent for an account that only has a token. It can own no sandbox, whatever it is called.
  std::optional<UnixIdentity> local;
  bool administrator = false;
  /// The project of the access key that they came with. They reach no other.
  std::optional<std::string> only_project;
  /// Of whatever they make.
  Origin origin;
  /// As their `UserRecord` had it when they called.
  bool is_removed = false;
};

/// A public key for SSH that has a name, as Outscale's API has it.
struct KeyPair {
  std::string id;
  std::string name;
  /// Its type, a space, and the key in base64.
  std::string public_key;
  std::map<std::string, std::string> tags;
};

/// What is kept of a user apart from any project.
struct UserRecord {
  std::string name;
  std::optional<std::uint32_t> uid;
  /// For the jobs that do not say.
  Subscription notify;
  /// They may then work in no project, whatever their groups.
  bool is_removed = false;
  std::vector<KeyPair> key_pairs;

  /// An account can be renamed, and a token may have an account's name and not be theirs.
  [[nodiscard]] std::string key() const { return uid ? std::to_string(*uid) : ':' + name; }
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
  /// This, as in a session and a key, holds only while its origin has that right.
  bool administrator = false;
  Time created_at;
  Origin origin;
  std::optional<Time> expires_at;
  /// To the minute.
  std::optional<Time> last_used_at;

  [[nodiscard]] bool has_expired(Time now) const { return expires_at && *expires_at <= now; }
};

/// A browser that is signed in, or a link that signs one in, once.
struct BrowserSession {
  std::string id;
  /// Of its secrets, which are kept nowhere.
  std::string hash;
  std::string user;
  /// The local user that it acts as. Never 0: root's acts as `nobody_uid`.
  std::optional<std::uint32_t> uid;
  bool administrator = false;
  /// The id of the token that it came of, and ends with. May be empty.
  std::string token;
  bool is_link = false;
  Time expires_at;
  /// As in an origin.
  std::string person;
};

inline constexpr std::uint32_t nobody_uid = 65'534;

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
  Origin origin;
};

}  // namespace tranche

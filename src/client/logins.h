#pragma once

// The servers that `tranche login` has signed this user in to.

#include <map>
#include <string>

#include "os/files.h"

namespace tranche::client {

struct Login {
  std::string url;
  std::string token;
  /// The certificate that alone is trusted there, in PEM. May be empty.
  std::string authority;
  /// Whether `login` had the token made, so that nothing else depends on it.
  bool is_own_token = false;
};

struct Logins {
  /// By name.
  std::map<std::string, Login> servers;
  /// The one that is used when none is named. May be empty.
  std::string current;

  /// Under XDG_CONFIG_HOME.
  static os::Path file();
  /// None if there is no file.
  static Result<Logins> load();
  /// Only its user can read it.
  [[nodiscard]] Result<> save() const;

  /// The name of the one that is called so, or has that URL. Empty if there is none.
  [[nodiscard]] std::string find(const std::string& name_or_url) const;
};

}  // namespace tranche::client

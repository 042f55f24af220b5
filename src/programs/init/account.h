#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "core/result.h"

namespace tranche::init {

/// Somebody in a container's own /etc/passwd, or just a number.
struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  /// HOME, USER and LOGNAME.
  std::vector<std::string> variables;
};

/// `user` is an image's USER: a name or a number, and perhaps a group's after a colon.
Result<Account> account_named(const std::string& user);

/// For good. The process keeps the groups through which its owner reaches volumes.
Result<> become(const Account& account);

}  // namespace tranche::init

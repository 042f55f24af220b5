#pragma once

// Users and groups, through NSS. With LDAP behind it any of these can take seconds.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tranche::os {

struct Account {
  /// The uid in decimal, if the machine has no entry for it.
  std::string name;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::string home;
  std::string shell;
};

Account account_of(std::uint32_t uid);

/// Takes a name or a uid. Any uid is an account.
std::optional<Account> find_account(const std::string& name);

/// All the groups that a login of this account would have.
std::vector<std::uint32_t> groups_of(const Account& account);

/// Takes a name or a gid.
std::optional<std::uint32_t> find_group(const std::string& name);

}  // namespace tranche::os

#include "os/accounts.h"

#include <grp.h>
#include <pwd.h>

#include <cerrno>

#include "core/text.h"

namespace tranche::os {
namespace {

/// Calls one of libc's `get…_r` with a buffer that is large enough, and converts what it finds.
template <typename Entry, typename Key, typename Convert>
auto look_up(int (*get)(Key, Entry*, char*, std::size_t, Entry**), Key key, Convert convert) {
  std::vector<char> buffer(4096);
  Entry entry{};
  Entry* found = nullptr;
  while (get(key, &entry, buffer.data(), buffer.size(), &found) == ERANGE) {
    buffer.resize(buffer.size() * 4);
  }
  return found != nullptr ? std::optional(convert(entry)) : std::nullopt;
}

Account to_account(const passwd& entry) {
  return {entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir, entry.pw_shell};
}

/// The kernel reads an id of -1 as "leave it as it is", which for the server would mean root.
std::optional<std::uint32_t> parse_id(const std::string& text) {
  const auto id = parse_integer<std::uint32_t>(text);
  return id == ~0U ? std::nullopt : id;
}

}  // namespace

Account account_of(std::uint32_t uid) {
  return look_up(getpwuid_r, uid, to_account)
      .value_or(Account{std::to_string(uid), uid, uid, "/", "/bin/sh"});
}

std::optional<Account> find_account(const std::string& name) {
  if (auto account = look_up(getpwnam_r, name.c_str(), to_account)) return account;
  if (const auto uid = parse_id(name)) return account_of(*uid);
  return std::nullopt;
}

std::vector<std::uint32_t> groups_of(const Account& account) {
  std::vector<gid_t> groups;
  int count = 64;
  do {
    groups.resize(static_cast<std::size_t>(count));
  } while (getgrouplist(account.name.c_str(), account.gid, groups.data(), &count) < 0);
  groups.resize(static_cast<std::size_t>(count));
  return groups;
}

std::optional<std::uint32_t> find_group(const std::string& name) {
  const auto gid =
      look_up(getgrnam_r, name.c_str(), [](const group& entry) { return entry.gr_gid; });
  return gid ? gid : parse_id(name);
}

}  // namespace tranche::os

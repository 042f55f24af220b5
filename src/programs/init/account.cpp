#include "programs/init/account.h"

#include <grp.h>
#include <pwd.h>

#include <cstdio>
#include <memory>

#include "core/text.h"

namespace tranche::init {
namespace {

/// From the file itself, since a static program cannot load the image's name services.
template <typename Entry>
void for_each_entry(const char* path, Entry* (*next)(FILE*), const auto& take) {
  FILE* file = std::fopen(path, "re");
  if (file == nullptr) return;
  while (const auto* entry = next(file)) take(*entry);
  (void)std::fclose(file);
}

bool lists(const group& entry, const std::string& name) {
  for (char* const* member = entry.gr_mem; *member != nullptr; ++member) {
    if (name == *member) return true;
  }
  return false;
}

}  // namespace

Result<Account> account_named(const std::string& user) {
  const auto colon = user.find(':');
  auto name = user.substr(0, colon);
  const auto group_name = colon == std::string::npos ? "" : user.substr(colon + 1);
  auto uid = name.empty() ? 0 : parse_integer<uid_t>(name);
  auto gid = parse_integer<gid_t>(group_name);

  Account account{.variables = {"HOME=/"}};
  bool is_listed = false;
  for_each_entry("/etc/passwd", fgetpwent, [&](const passwd& entry) {
    if (is_listed || (uid ? *uid != entry.pw_uid : name != entry.pw_name)) return;
    is_listed = true;
    uid = entry.pw_uid;
    name = entry.pw_name;
    account.gid = entry.pw_gid;
    account.variables = {fmt::format("HOME={}", entry.pw_dir), "USER=" + name, "LOGNAME=" + name};
  });
  for_each_entry("/etc/group", fgetgrent, [&](const group& entry) {
    if (!gid && group_name == entry.gr_name) gid = entry.gr_gid;
    if (group_name.empty() && lists(entry, name)) account.groups.push_back(entry.gr_gid);
  });
  if (!uid || (!gid && !group_name.empty())) {
    return fail(Code::invalid_argument,
                "the image's USER is \"{}\", which its /etc/{} does not have.\nMend the image, or "
                "give a command, which runs as root.",
                printable(user), uid ? "group" : "passwd");
  }
  account.uid = *uid;
  account.gid = gid.value_or(account.gid);
  return account;
}

Result<> become(const Account& account) {
  std::vector<gid_t> groups(static_cast<std::size_t>(getgroups(0, nullptr)));
  const bool has_groups = getgroups(static_cast<int>(groups.size()), groups.data()) >= 0;
  groups.insert(groups.end(), account.groups.begin(), account.groups.end());
  if (has_groups && setgroups(groups.size(), groups.data()) == 0 && setgid(account.gid) == 0 &&
      setuid(account.uid) == 0)
    return {};
  return fail(Code::invalid_argument,
              "the image's USER is {}:{}, and a container has ids up to 65535.\nMend the image, or "
              "give a command, which runs as root.",
              account.uid, account.gid);
}

}  // namespace tranche::init

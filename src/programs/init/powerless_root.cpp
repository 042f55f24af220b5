// Preloaded into the sshd of a sandbox that is root's, and not into its sessions. As uid 0, sshd
// insists on giving up privileges that a sandbox never has, and so cannot give up. Its one client
// is root already.

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
extern "C" {

int chroot(const char*) noexcept {
  return 0;
}

int setgroups(size_t, const gid_t*) noexcept {
  return 0;
}

int initgroups(const char*, gid_t) {
  return 0;
}

/// As on a kernel with no audit log.
int audit_open() {
  errno = EPROTONOSUPPORT;
  return -1;
}

passwd* getpwnam(const char* name) {
  static passwd entry;
  static std::array<char, 4096> texts;
  passwd* found = nullptr;
  getpwnam_r(std::strcmp(name, "sshd") == 0 ? "root" : name, &entry, texts.data(), texts.size(),
             &found);
  return found;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)

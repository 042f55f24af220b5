#include "launch/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/process.h"

namespace tranche::launch {
namespace {

constexpr const char* lock_name = "tranche.lock";

os::Path folder_under(const os::Path& parent, bool demo) {
  return parent / (demo ? "tranche-demo" : "tranche");
}

os::Path users_state_home() {
  const os::Path set = os::environment_variable("XDG_STATE_HOME");
  return set.is_absolute() ? set : os::Path(os::environment_variable("HOME")) / ".local/state";
}

Result<> lock(const os::Fd& file, const os::Path& folder) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return {};
  return fail(Code::invalid_state,
              "another server is already using {}.\nUse that one, stop it first, or choose another "
              "--state-dir.",
              folder.native());
}

Result<> prepare(const os::Path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (error) {
    return fail(Code::invalid_argument, "cannot make {}: {}.\nChoose another --state-dir.",
                folder.native(), error.message());
  }
  // A folder with other things in it may be somebody's home, or /tmp: its mode is not ours to set.
  if (os::names_in(folder).empty())
    return os::make_own_folder(folder, geteuid() == 0 ? 0755 : 0700);
  struct stat status{};
  if (stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
      (status.st_mode & S_IWOTH) == 0 && (geteuid() != 0 || (status.st_mode & S_IWGRP) == 0)) {
    return {};
  }
  return fail(Code::permission_denied,
              "another user can write to {}, so the server cannot trust it.\nChoose a new folder "
              "with --state-dir.",
              folder.native());
}

}  // namespace

os::Path default_state_folder(bool demo) {
  return folder_under(geteuid() == 0 ? "/var/lib" : users_state_home(), demo);
}

std::vector<os::Path> usual_sockets() {
  std::vector<os::Path> sockets;
  for (const bool demo : {false, true}) {
    sockets.push_back(folder_under("/var/lib", demo) / socket_name);
    if (geteuid() != 0) sockets.push_back(default_state_folder(demo) / socket_name);
  }
  return sockets;
}

Result<> check_unclaimed(const os::Path& folder) {
  const auto file = os::open_file(folder / lock_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return file ? lock(*file, folder) : Result<>();
}

Result<os::Fd> claim_state_folder(const os::Path& folder) {
  TRY(prepare(folder));
  auto file = TRY(os::open_file(folder / lock_name, O_RDONLY | O_CREAT | O_NOFOLLOW, 0600));
  TRY(lock(file, folder));
  return file;
}

}  // namespace tranche::launch

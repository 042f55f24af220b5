#include "platform/local/storage/kept_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

#include <linux/openat2.h>

#include "core/text.h"
#include "launch/file_stream.h"
#include "launch/plan.h"
#include "os/unix_socket.h"
#include "platform/local/container/mounts.h"
#include "platform/local/storage/disks.h"

namespace tranche::local {
namespace {

/// What the container has written, under the stage.
constexpr const char* upper_layer = "disk/upper";

Result<> mount_to_read(const os::Path& disk) {
  TRY(leave_the_hosts_mounts());
  const auto file = TRY(claim_disk(disk));
  TRY(set_the_stage());
  return mount_read_only(file, "disk");
}

/// Where programs leave their packages and temporary files, and the runtime its own things.
bool is_the_systems(const std::string& path) {
  constexpr std::array system{"/bin/", "/dev/",  "/etc/", "/lib/", "/lib64/", "/proc/",
                              "/run/", "/sbin/", "/sys/", "/tmp/", "/usr/",   "/var/"};
  return std::ranges::any_of(system, [&](const char* each) { return path.starts_with(each); });
}

bool is_a_cache(const os::Path& folder) {
  constexpr std::array caches{"__pycache__", ".cache", ".nv", ".triton"};
  return std::ranges::count(caches, folder.filename().native()) > 0;
}

/// In its working folder, or in any other that is not the system's, such as a forgotten volume's.
bool has_results(const std::string& working_folder) {
  std::error_code failure;
  for (std::filesystem::recursive_directory_iterator entry(upper_layer, failure), end;
       !failure && entry != end; entry.increment(failure)) {
    const auto type = entry->symlink_status(failure).type();
    const auto path = entry->path().native().substr(std::string_view(upper_layer).size());
    // The runtime leaves empty ones where it has mounted something.
    if (type == std::filesystem::file_type::regular &&
        (path.starts_with(working_folder + '/') ||
         (!is_the_systems(path) && entry->file_size(failure) > 0)))
      return true;
    if (is_a_cache(path) && !(working_folder + '/').starts_with(path + '/'))
      entry.disable_recursion_pending();
  }
  return static_cast<bool>(failure);
}

/// Links lead nowhere outside the container's own files.
Result<os::Fd> find_written(const os::Path& path) {
  const auto root = os::open_file(upper_layer, O_PATH);
  const open_how how{.flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT};
  os::Fd found(
      root ? static_cast<int>(syscall(SYS_openat2, root->get(), path.c_str(), &how, sizeof how))
           : -1);
  if (struct stat status{}; found && fstat(found.get(), &status) == 0 &&
                            (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
    return found;
  return fail(
      Code::not_found,
      "it wrote no {}, outside its volumes.\nFor all that it did write, give / as the path.",
      printable(path.lexically_normal().native()));
}

}  // namespace

std::string KeptFiles::keep(const Job& job, const os::Path& disk) const {
  auto working_folder = launch::plan_for(job).fallback.directory;
  const auto kept = disk_of(job, job.attempt_number());
  if (os::is_present(kept)) return working_folder;
  if (!os::is_present(disk)) return "";
  // One that cannot be looked at is kept.
  // On another thread, whose stage may hide the state folder.
  const auto is_worth_it = [&] { return !mount_to_read(disk) || has_results(working_folder); };
  if (!std::async(std::launch::async, is_worth_it).get()) return "";
  (void)os::make_own_folder(folder(), 0700);
  (void)os::make_own_folder(kept.parent_path(), 0700);
  utimensat(AT_FDCWD, disk.c_str(), nullptr, 0);
  return rename(disk.c_str(), kept.c_str()) == 0 ? working_folder : "";
}

void KeptFiles::delete_old() const {
  for (const auto& project : os::names_in(folder())) {
    for (const auto& name : os::names_in(folder() / project)) {
      const auto disk = folder() / project / name;
      std::error_code gone;
      const auto age = std::filesystem::file_time_type::clock::now() - last_write_time(disk, gone);
      if (!gone && age >= kept_files_last) os::remove_tree(disk);
    }
  }
}

Result<os::Fd> send_files(const os::Path& disk, const os::Path& path,
                          os::ConcurrencyLimit::Permit permit) {
  if (!os::is_present(disk))
    return fail(Code::not_found, "it has written nothing yet.\nStart it first.");
  auto ends = TRY(os::make_socket_pair());
  std::promise<Result<>> opened;
  auto is_open = opened.get_future();
  std::thread([disk, path, held = std::move(permit), stream = std::move(ends.first),
               opened = std::move(opened)]() mutable {
    const auto found = mount_to_read(disk).and_then([&] { return find_written(path); });
    opened.set_value(found ? Result<>() : Failure(found.error()));
    // A failure leaves the stream without its end.
    if (found) (void)launch::send_tree(fmt::format("/proc/self/fd/{}", found->get()), stream.get());
  }).detach();
  TRY(is_open.get());
  return std::move(ends.second);
}

}  // namespace tranche::local

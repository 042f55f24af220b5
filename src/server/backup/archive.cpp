#include "server/backup/archive.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "launch/state_folder.h"
#include "os/disk_space.h"
#include "os/process.h"
#include "os/system_tool.h"
#include "server/backup/disk_freeze.h"

namespace tranche::server {
namespace {

using namespace std::chrono_literals;

constexpr const char* list_of_configuration = "configuration.list";
constexpr const char* last_member = "complete";
/// Those of the state folder that users' work is in, besides `instances`.
constexpr std::array shared_folders{"images", "vm-images", "kept", "logs"};

Bytes taken_under(const os::Path& path) {
  auto all = os::taken_by(path);
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator entry(path, gone), end; !gone && entry != end;
       entry.increment(gone))
    all += os::taken_by(entry->path());
  return all;
}

/// Returns whether no file changed while it was read. `meanwhile` is given tar's pid now and then.
Result<bool> run_tar(const std::vector<std::string>& words,
                     const std::function<void(pid_t)>& meanwhile) {
  // Podman's layers need their owners and attributes.
  os::Program tar{.arguments = {TRY(os::find_tool("tar", "tar")), "--force-local",
                                "--numeric-owner", "--xattrs", "--xattrs-include=*"},
                  .stays_in_session = true};
  tar.arguments.insert(tar.arguments.end(), words.begin(), words.end());
  const os::Fd said(memfd_create("tar", MFD_CLOEXEC));
  tar.descriptors = {-1, -1, said.get()};
  const pid_t child = TRY(os::spawn(tar));
  for (const auto ended = os::watch_process(child); ended && !os::is_readable(ended.get(), 200ms);)
    meanwhile(child);
  if (const int status = os::wait_for(child); status <= 1) return status == 0;
  lseek(said.get(), 0, SEEK_SET);
  const auto text = os::read_to_end(said.get(), "tar's message").value_or("");
  return fail(Code::unavailable, "{}", printable(text.substr(0, text.find('\n'))));
}

/// Instant on XFS and Btrfs. False where the file system cannot do it.
bool clone_files(const os::Path& from, const os::Path& to) {
  std::error_code shows_below;
  create_directories(to, shows_below);
  permissions(to, std::filesystem::perms::owner_all, shows_below);
  return std::ranges::all_of(os::names_in(from), [&](const std::string& name) {
    const auto source = os::open_file(from / name, O_RDONLY | O_NOFOLLOW);
    const auto copy = os::open_file(to / name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return source && copy && ioctl(copy->get(), FICLONE, source->get()) == 0;
  });
}

class ArchiveWriter {
 public:
  ArchiveWriter(os::Path archive, os::Path state_folder, store::Database& live_store,
                const Progress& progress, Bytes all)
      : archive_(std::move(archive)),
        folder_(std::move(state_folder)),
        live_store_(&live_store),
        progress_(&progress),
        all_(all) {}

  /// Returns whether nothing changed meanwhile. A member that is added twice is unpacked as the
  /// last.
  Result<bool> add(const std::string& what, const os::Path& under,
                   const std::vector<std::string>& words) const {
    std::vector<std::string> all{"--append", "--format=pax", "--sparse", "--file",
                                 archive_,   "--directory",  under};
    all.insert(all.end(), words.begin(), words.end());
    const auto report = [&](pid_t /*tar*/) {
      (*progress_)(what, std::min(taken_under(archive_), all_), all_);
    };
    report(0);
    return run_tar(all, report);
  }

  Result<> add_instance(const Instance& instance) const {
    const auto member = "instances/" + instance.id;
    const auto what = "instance " + instance.name;
    const auto clones = folder_ / "backing-up";
    // It may start or stop meanwhile, and its disk then changes under the copy.
    for (int tries = 0; tries < 3; ++tries) {
      if (!os::is_present(folder_ / member)) return {};
      const local::Bundle bundle(folder_ / "run/attempts" / TRY(attempt_of(instance)));
      std::optional<DiskFreeze> still(std::in_place, bundle, instance.is_vm());
      TRY(os::make_own_folder(clones, 0700));
      const bool is_cloned = clone_files(folder_ / member, clones / member);
      if (is_cloned) still.reset();
      const auto is_whole = add(what, is_cloned ? clones : folder_, {"--exclude=partial", member});
      os::remove_tree(clones);
      if (TRY(is_whole)) return {};
    }
    return fail(Code::unavailable, "the disks of {} kept changing while they were copied",
                instance.name);
  }

 private:
  /// As it is now, and not as it was when the store was copied.
  [[nodiscard]] Result<std::string> attempt_of(const Instance& instance) const {
    const auto run = TRY(live_store_->query_number(
        "SELECT id FROM jobs WHERE finished = 0 AND instance = ?", {instance.id}));
    return Job{.id = JobId{run}}.attempt_id();
  }

  os::Path archive_;
  os::Path folder_;
  store::Database* live_store_;
  const Progress* progress_;
  Bytes all_;
};

/// How far a process has read the file that it has open under that name.
Bytes offset_in(pid_t pid, const os::Path& file) {
  const auto process = fmt::format("/proc/{}", pid);
  for (const auto& fd : os::names_in(process + "/fd")) {
    if (std::error_code gone; !equivalent(os::Path(process) / "fd" / fd, file, gone)) continue;
    const auto facts = os::read_file(os::Path(process) / "fdinfo" / fd).value_or("pos:");
    return {parse_integer<std::int64_t>(trim(facts.substr(4, facts.find('\n') - 4))).value_or(0)};
  }
  return {};
}

}  // namespace

Result<> write_archive(const os::Path& archive, const os::Path& store_copy, const State& state,
                       const os::Path& state_folder, store::Database& live_store,
                       const Progress& progress) {
  auto all = taken_under(store_copy) + taken_under(state_folder / "instances");
  for (const auto* name : shared_folders) all += taken_under(state_folder / name);
  const ArchiveWriter writer(archive, state_folder, live_store, progress, all);
  const auto as = [](std::string_view name) { return fmt::format("--transform=s,.*,{},", name); };
  TRY(writer.add("the store", "/", {as(launch::store_name), store_copy.relative_path()}));
  for (const auto& [id, instance] : state.instances) {
    if (!instance.is_deleted()) TRY(writer.add_instance(instance));
  }
  for (const auto* name : shared_folders) {
    if (os::is_present(state_folder / name))
      TRY(writer.add(name, state_folder,
                     {"--anchored", "--exclude=images/pulling-*", "--exclude=images/run", name}));
  }
  const auto listed = os::read_file(state_folder / list_of_configuration).value_or("");
  for (const os::Path file : split(listed, '\0')) {
    if (os::is_present(file))
      TRY(writer.add(
          "the configuration", "/",
          {"--dereference", "--transform=s,^,configuration/,", "--", file.relative_path()}));
  }
  TRY(writer.add("the configuration", state_folder, {as(last_member), "--no-recursion", "."}));
  return {};
}

bool is_archive(const os::Path& file) {
  constexpr off_t place_of_magic = 257;
  std::string magic(5, '\0');
  const auto opened = os::open_file(file, O_RDONLY);
  return opened && pread(opened->get(), magic.data(), magic.size(), place_of_magic) > 0 &&
         magic == "ustar";
}

Result<> unpack_archive(const os::Path& archive, const os::Path& folder, const Progress& progress) {
  const auto all = taken_under(archive);
  progress("the backup", {}, all);
  TRY(run_tar(
      {"--extract", "--preserve-permissions", "--file", archive, "--directory", folder},
      [&](pid_t tar) { progress("the backup", std::min(offset_in(tar, archive), all), all); }));
  if (os::is_present(folder / last_member)) return {};
  return fail(Code::invalid_state, "it is cut short, or no backup");
}

void note_configuration(const os::Path& state_folder, std::vector<os::Path> files,
                        const os::Path& demo) {
  if (!demo.empty()) files.push_back(absolute(demo));
  std::string list;
  for (const auto& file : files) list += file.lexically_normal().native() + '\0';
  (void)os::replace_file(state_folder / list_of_configuration, list, 0600);
}

}  // namespace tranche::server

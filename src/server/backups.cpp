#include "server/backups.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "core/next_step.h"
#include "os/clock.h"
#include "os/durable.h"
#include "os/secrets.h"
#include "server/state_folder.h"
#include "store/documents.h"
#include "store/sql_store.h"
#include "store/sqlite.h"

namespace tranche::server {
namespace {

constexpr const char* demo_mark = "backup_is_of_a_demo";

/// A file beside its destination, which is deleted unless it is put there.
class Scratch {
 public:
  explicit Scratch(const os::Path& destination)
      : destination_(destination), path_(destination.native() + ".part-" + os::random_hex(4)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { unlink(path_.c_str()); }

  [[nodiscard]] const os::Path& path() const { return path_; }

  [[nodiscard]] Result<> put_in_place() const { return os::rename_durably(path_, destination_); }

 private:
  os::Path destination_;
  os::Path path_;
};

/// As one file, with no log beside it.
Result<> copy_checked(const os::Path& from, const os::Path& to) {
  const auto source = TRY(store::open_sqlite(from));
  if (TRY(source->format()) == 0) return fail(Code::invalid_state, "it is empty");
  TRY(store::check_pages(*source));
  // It has access keys in it.
  TRY(os::open_file(to, O_WRONLY | O_CREAT | O_EXCL, 0600));
  return source->run("VACUUM INTO ?", {to.native()});
}

/// What was unfinished then may have run since, and must not run again. Running work is made to
/// look as after a reboot, which ends it and charges it up to when it was last seen.
std::vector<Change> ends_of_work(const State& state) {
  const std::string another_boot = "before a restore";
  std::vector<Change> changes;
  for (auto [id, job] : state.jobs) {
    const auto* message =
        "the server was restored from a backup, in which it had not finished.\nRun it again if "
        "need be.";
    if (job.attempt) job.attempt->boot_id = another_boot;
    if (job.attempt && !job.claim) job.stop = {EndReason::lost, message, os::now()};
    if (!job.attempt && !job.claim)
      job.outcome = {EndReason::lost, message, std::nullopt, os::now()};
    changes.emplace_back(std::move(job));
  }
  for (auto [holder, tab] : state.tabs) {
    tab.boot_id = another_boot;
    changes.emplace_back(std::move(tab));
  }
  for (auto [id, instance] : state.instances) {
    // Done again, it could undo all the work on that disk since.
    if (!instance.chore || instance.chore->kind == Chore::Kind::erase) continue;
    instance.chore.reset();
    instance.trouble = {Code::unavailable,
                        "work on its disk was under way at the backup that was restored.\nAsk for "
                        "it again if need be."};
    changes.emplace_back(std::move(instance));
  }
  return changes;
}

/// Of any that has left a trace there. A job that got such an id again would be taken for one whose
/// sandbox still runs.
JobId last_job_started_in(const os::Path& folder, const State& state) {
  auto last = state.last_job;
  for (const auto* traces : {"logs", "run/attempts"}) {
    for (const auto& name : os::names_in(folder / traces))
      last = std::max(last, parse_job_id(os::Path(name).stem().native()).value_or(last));
  }
  return last;
}

/// A server would delete these as strays.
std::vector<os::Path> files_from_later(const os::Path& folder, const State& state) {
  std::vector<os::Path> later;
  for (const auto* suffix : {"", "-wal", "-shm"})
    later.emplace_back(std::string(store_name) + suffix);
  for (const auto& name : os::names_in(folder / "logs")) {
    if (parse_job_id(os::Path(name).stem().native()) > state.last_job)
      later.push_back(os::Path("logs") / name);
  }
  for (const auto& id : os::names_in(folder / "instances")) {
    if (!state.instances.contains(id)) later.push_back(os::Path("instances") / id);
  }
  for (const auto& name : os::names_in(folder / "vm-images")) {
    const auto has_it = [&](const auto& entry) {
      return entry.second.guest && entry.second.guest->file == name;
    };
    if (std::ranges::none_of(state.images, has_it)) later.push_back(os::Path("vm-images") / name);
  }
  std::erase_if(later, [&](const os::Path& each) { return !os::is_present(folder / each); });
  return later;
}

Result<> move_into(const os::Path& aside, const os::Path& folder, const os::Path& name) {
  TRY(os::make_own_folder(aside, 0700));
  TRY(os::make_own_folder((aside / name).parent_path(), 0700));
  if (rename((folder / name).c_str(), (aside / name).c_str()) == 0) return {};
  return os::cannot("set {} aside", (folder / name).native());
}

}  // namespace

Result<Bytes> back_up(const os::Path& folder, const os::Path& file) {
  const auto store = folder / store_name;
  if (!os::is_present(store)) {
    return fail(Code::not_found,
                "there is no {}.\nName the server's folder with --state-dir. For a store in "
                "PostgreSQL, use pg_dump.",
                store.native());
  }
  if (access(store.c_str(), R_OK | W_OK) != 0) {
    return fail(Code::permission_denied,
                "only the server's own user may read its store.\nRun this with sudo.");
  }
  if (os::is_present(file)) {
    return fail(Code::invalid_state, "{} exists.\nName a new file, such as tranche-$(date +%F).db.",
                file.native());
  }
  const Scratch copy(absolute(file));
  TRY(explained("cannot back up " + store.native(), copy_checked(store, copy.path()),
                "Check that there is room in a folder that exists. If the store is damaged, "
                "restore an earlier backup."));
  if (os::is_present(folder / "demo")) {
    TRY(TRY(store::open_sqlite(copy.path()))
            ->run("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING",
                  {demo_mark, store::to_document(Setting{demo_mark, "true"})}));
  }
  TRY(copy.put_in_place());
  return Bytes{static_cast<std::int64_t>(file_size(file))};
}

Result<Restored> restore(const os::Path& file, const os::Path& folder) {
  if (!os::is_present(file))
    return fail(Code::not_found, "there is no {}.\nName a file that `tranche backup` made.",
                file.native());
  const auto claim = TRY(claim_state_folder(folder));
  const Scratch copy(absolute(folder) / store_name);
  TRY(explained("cannot restore " + file.native(), copy_checked(absolute(file), copy.path()),
                "Name a file that `tranche backup` made."));
  auto store = TRY(store::open_sqlite_store(copy.path()));
  const auto state = TRY(store->load());
  const bool is_demo = state.settings.contains(demo_mark);
  if (os::is_present(folder / "logs") && is_demo != os::is_present(folder / "demo")) {
    return fail(Code::invalid_state,
                "the backup is of {}, and {} is not.\nChoose another --state-dir.",
                is_demo ? "a demo" : "real cards", folder.native());
  }
  if (is_demo) TRY(os::make_own_folder(folder / "demo", 0755));
  auto changes = ends_of_work(state);
  changes.emplace_back(
      Setting{store::last_used_job_id, to_text(last_job_started_in(folder, state))});
  TRY(store->commit(changes));
  // Closing it folds its log in.
  store.reset();

  Restored restored{state.jobs.size()};
  const auto aside =
      folder / fmt::format("before-restore-{}", os::now().time_since_epoch().count());
  for (const auto& name : files_from_later(folder, state)) {
    TRY(move_into(aside, folder, name));
    restored.set_aside = aside;
  }
  TRY(copy.put_in_place());
  return restored;
}

}  // namespace tranche::server

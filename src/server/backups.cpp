#include "server/backups.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "control/restoring.h"
#include "core/next_step.h"
#include "os/clock.h"
#include "os/durable.h"
#include "os/secrets.h"
#include "runtime/bundle.h"
#include "server/state_folder.h"
#include "store/documents.h"
#include "store/sql_store.h"
#include "store/sqlite.h"

namespace tranche::server {
namespace {

constexpr const char* demo_mark = "backup_is_of_a_demo";
constexpr const char* attempts_folder = "run/attempts";
constexpr Duration longest_end_of_sandboxes = std::chrono::minutes(1);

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

/// Of any that has left a trace there. A job that got such an id again would be taken for one whose
/// sandbox still runs.
JobId last_job_started_in(const os::Path& folder, const State& state) {
  auto last = state.last_job;
  for (const auto* traces : {"logs", attempts_folder}) {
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

Result<> move_between(const os::Path& from, const os::Path& to, const os::Path& name) {
  if (rename((from / name).c_str(), (to / name).c_str()) == 0) return {};
  return os::cannot("move {} to {}", (from / name).native(), to.native());
}

/// All of them, or else none.
Result<> set_aside(const std::vector<os::Path>& names, const os::Path& folder,
                   const os::Path& aside) {
  TRY(os::make_own_folder(aside, 0700));
  for (const auto& name : names) TRY(os::make_own_folder((aside / name).parent_path(), 0700));
  for (auto next = names.begin(); next != names.end(); ++next) {
    const auto moved = move_between(folder, aside, *next);
    if (moved) continue;
    for (const auto& name : std::span(names.begin(), next)) TRY(move_between(aside, folder, name));
    os::remove_tree(aside);
    return fail(Code::unavailable,
                "{}\nNothing has changed. Move it out of the state folder yourself, and restore "
                "again.",
                moved.error().message);
  }
  return {};
}

/// So that the instances that start again find their disks, ports and cards free. A server ends
/// whatever outlasts this.
void end_sandboxes_in(const os::Path& folder) {
  const auto attempts = canonical(folder) / attempts_folder;
  std::vector<os::Fd> monitors;
  for (const auto& name : os::names_in(attempts)) {
    const runtime::Bundle bundle(attempts / name);
    // In a copy of a state folder it has none, and the processes are the original's.
    if (auto monitor = bundle.watch_monitor(); monitor && bundle.kill_processes())
      monitors.push_back(std::move(monitor));
  }
  const auto deadline = os::uptime() + longest_end_of_sandboxes;
  for (const auto& monitor : monitors)
    os::is_readable(monitor.get(), std::max(deadline - os::uptime(), Duration{}));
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
  Restored restored{state.jobs.size(),
                    control::without_their_disks(state, os::names_in(folder / "instances"))};
  auto changes = control::changes_at_a_restore(state, restored.without_disks, os::now());
  changes.emplace_back(
      Setting{store::last_used_job_id, to_text(last_job_started_in(folder, state))});
  TRY(store->commit(changes));
  // Closing it folds its log in.
  store.reset();

  if (const auto later = files_from_later(folder, state); !later.empty()) {
    restored.set_aside =
        folder / fmt::format("before-restore-{}", os::now().time_since_epoch().count());
    TRY(set_aside(later, folder, *restored.set_aside));
  }
  TRY(copy.put_in_place());
  end_sandboxes_in(folder);
  return restored;
}

}  // namespace tranche::server

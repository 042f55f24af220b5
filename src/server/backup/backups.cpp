#include "server/backup/backups.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "control/fleet/restoring.h"
#include "core/next_step.h"
#include "launch/state_folder.h"
#include "os/clock.h"
#include "os/durable.h"
#include "os/secrets.h"
#include "platform/local/sandbox/bundle.h"
#include "platform/local/storage/disks.h"
#include "store/copy.h"
#include "store/documents.h"
#include "store/postgres.h"
#include "store/sql_store.h"
#include "store/sqlite.h"

namespace tranche::server {
namespace {

constexpr const char* demo_mark = "backup_is_of_a_demo";
constexpr const char* origin_key = "backed_up_from";
constexpr const char* attempts_folder = "run/attempts";
constexpr Duration longest_end_of_sandboxes = std::chrono::minutes(1);

/// A file or a folder beside its destination, which is deleted unless it is put there.
class Scratch {
 public:
  explicit Scratch(const os::Path& destination)
      : destination_(destination), path_(destination.native() + ".part-" + os::random_hex(4)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { os::remove_tree(path_); }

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

Result<> copy_database(const std::string& url, const os::Path& to) {
  const auto source = TRY(store::open_postgres(url));
  TRY(os::open_file(to, O_WRONLY | O_CREAT | O_EXCL, 0600));
  return store::snapshot_store(*source, *TRY(store::open_sqlite(to)));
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
    later.emplace_back(std::string(launch::store_name) + suffix);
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
    const local::Bundle bundle(attempts / name);
    // In a copy of a state folder it has none, and the processes are the original's.
    if (auto monitor = bundle.watch_monitor(); monitor && bundle.kill_processes())
      monitors.push_back(std::move(monitor));
  }
  const auto deadline = os::uptime() + longest_end_of_sandboxes;
  for (const auto& monitor : monitors)
    os::is_readable(monitor.get(), std::max(deadline - os::uptime(), Duration{}));
}

/// Moves in what the folder lacks, down to that `depth`. What it has is newer.
// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than it is told.
Result<> move_in_missing(const os::Path& from, const os::Path& to, const os::Path& name,
                         int depth) {
  if (!os::is_present(from / name)) return {};
  if (!os::is_present(to / name)) return move_between(from, to, name);
  for (const auto& each : depth > 0 ? os::names_in(from / name) : std::vector<std::string>())
    TRY(move_in_missing(from, to, name / each, depth - 1));
  return {};
}

/// The ids of the tokens, keys, sessions and logins that each of those folders' stores still has.
/// Absent if none can be read that has gone on from `backup`, as a fresh install's has not.
std::optional<std::set<std::string>> credentials_in(const std::set<os::Path>& folders,
                                                    store::Database& backup) {
  const auto last = backup.query_number("SELECT max(number) FROM audit").value_or(0);
  const auto last_audit_record_in = [&](store::Database& each) {
    return each.query("SELECT document FROM audit WHERE number = ?", {last});
  };
  std::optional<std::set<std::string>> in_all;
  for (const auto& folder : folders) {
    if (!os::is_present(folder / launch::store_name)) continue;
    const auto store = store::open_sqlite(folder / launch::store_name);
    if (!store || last_audit_record_in(**store) != last_audit_record_in(backup)) continue;
    auto ids = (*store)->query(
        "SELECT id FROM tokens UNION SELECT id FROM access_keys UNION SELECT id FROM sessions");
    if (!ids) continue;
    // A store from before format 7 has none.
    std::ranges::copy((*store)->query("SELECT id FROM logins").value_or(std::vector<std::string>()),
                      std::back_inserter(*ids));
    std::set live(ids->begin(), ids->end());
    if (in_all) std::erase_if(live, [&](const std::string& id) { return !in_all->contains(id); });
    in_all = std::move(live);
  }
  return in_all;
}

/// A local disk that has passed to a later instance, in any of the `sources`, is no longer the
/// one that its earlier instance wrote.
std::set<std::string> without_their_disks(const State& state, const os::Path& folder,
                                          const std::set<os::Path>& sources) {
  std::set<std::string> of_later;
  for (const auto& source : sources) {
    for (const auto& id : os::names_in(source / "instances")) {
      if (!state.instances.contains(id))
        std::ranges::copy(os::names_in(source / "instances" / id),
                          std::inserter(of_later, of_later.end()));
    }
  }
  std::set<std::string> ids;
  for (const auto& [id, instance] : state.instances) {
    const auto own = folder / "instances" / id;
    for (const os::Path disk : instance.container.local_disks) {
      if (disk.is_absolute() &&
          (of_later.contains(local::marker_of(disk)) || local::has_been_formatted_since(own, disk)))
        os::remove_tree(own / local::marker_of(disk));
    }
    if (!instance.is_deleted() && !local::has_disks_of(instance, own)) ids.insert(id);
  }
  return ids;
}

Result<> mark_copy(const os::Path& copy, const os::Path& folder) {
  const auto store = TRY(store::open_sqlite(copy));
  std::vector marks{Setting{origin_key, canonical(folder)}};
  if (os::is_present(folder / "demo")) marks.push_back({demo_mark, "true"});
  for (const auto& mark : marks)
    TRY(store->run("INSERT OR REPLACE INTO settings VALUES (?, ?)",
                   {mark.key, store::to_document(mark)}));
  return {};
}

/// Of a copy, since opening a store may migrate it.
Result<State> state_in(const os::Path& copy) {
  return TRY(store::open_sqlite_store(copy))->load();
}

}  // namespace

Result<Bytes> back_up(const os::Path& folder, const std::optional<std::string>& database,
                      const os::Path& file, bool store_only, const Progress& progress) {
  const auto store = folder / launch::store_name;
  const bool is_in_database = database && !os::is_present(store) && os::is_present(folder / "logs");
  if (!is_in_database && !os::is_present(store)) {
    return fail(Code::not_found,
                "there is no {}.\nName the server's folder with --state-dir, and a store in "
                "PostgreSQL with --database.",
                store.native());
  }
  if (access((is_in_database ? folder : store).c_str(), R_OK | W_OK) != 0) {
    return fail(Code::permission_denied,
                "only the server's own user may read its store.\nRun this with sudo.");
  }
  if (os::is_present(file)) {
    return fail(Code::invalid_state,
                "{} exists.\nName a new file, such as tranche-$(date +%F).tar.", file.native());
  }
  const Scratch copy(absolute(file));
  TRY(explained(
      "cannot back up " + (is_in_database ? "the database" : store.native()),
      is_in_database ? copy_database(*database, copy.path()) : copy_checked(store, copy.path()),
      "Check that there is room in a folder that exists. If the store is damaged, "
      "restore an earlier backup."));
  TRY(mark_copy(copy.path(), folder));
  const Scratch archive(absolute(file));
  if (!store_only) {
    const auto state = TRY(state_in(copy.path()));
    const auto live =
        TRY(is_in_database ? store::open_postgres(*database) : store::open_sqlite(store));
    TRY(os::open_file(archive.path(), O_WRONLY | O_CREAT | O_EXCL, 0600));
    TRY(explained(
        "cannot back up " + folder.native(),
        write_archive(archive.path(), copy.path(), state, canonical(folder), *live, progress),
        "Check that there is room for all the disks and images, or use --store-only."));
  }
  TRY((store_only ? copy : archive).put_in_place());
  return Bytes{static_cast<std::int64_t>(file_size(file))};
}

Result<Restored> restore(const os::Path& file, const os::Path& folder, bool keeps_credentials,
                         const Progress& progress) {
  if (!os::is_present(file))
    return fail(Code::not_found, "there is no {}.\nName a file that `tranche backup` made.",
                file.native());
  const auto claim = TRY(launch::claim_state_folder(folder));
  const Scratch copy(absolute(folder) / launch::store_name);
  const Scratch unpacked(absolute(folder) / "restoring");
  auto source = absolute(file);
  if (is_archive(file)) {
    TRY(os::make_own_folder(unpacked.path(), 0700));
    TRY(explained(
        "cannot restore " + file.native(), unpack_archive(source, unpacked.path(), progress),
        "Name a whole file that `tranche backup` made, and check that there is room for it."));
    source = unpacked.path() / launch::store_name;
  }
  TRY(explained("cannot restore " + file.native(), copy_checked(source, copy.path()),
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
  for (const auto& [name, depth] :
       {std::pair("instances", 2), {"kept", 2}, {"vm-images", 1}, {"logs", 1}})
    TRY(move_in_missing(unpacked.path(), folder, name, depth));
  for (const auto* name : {"instances", "kept", "vm-images", "logs", "images"}) {
    if (os::is_present(folder / name)) TRY(os::make_own_folder(folder / name, 0700));
  }
  std::set<os::Path> sources{canonical(folder)};
  if (state.settings.contains(origin_key)) sources.insert(state.settings.at(origin_key));
  Restored restored{state.jobs.size(), without_their_disks(state, folder, sources)};
  if (os::is_present(unpacked.path() / "configuration")) {
    restored.configuration = folder / "restored-configuration";
    os::remove_tree(*restored.configuration);
    TRY(os::make_own_folder(unpacked.path() / "configuration", 0700));
    if (rename((unpacked.path() / "configuration").c_str(), restored.configuration->c_str()) != 0)
      return os::cannot("keep the configuration");
  }
  auto changes = control::changes_at_a_restore(state, restored.without_disks, os::now());
  const auto live = credentials_in(sources, *TRY(store::open_sqlite(copy.path())));
  if (live || !keeps_credentials) {
    const auto revocations =
        control::revocations_but_for(live.value_or(std::set<std::string>()), state);
    changes.insert(changes.end(), revocations.begin(), revocations.end());
    restored.revoked = revocations.size();
    restored.revoked_unseen = !live && !revocations.empty();
  }
  changes.emplace_back(
      Setting{store::last_used_job_id, to_text(last_job_started_in(folder, state))});
  TRY(store->commit(changes));
  // Closing it folds its log in.
  store.reset();

  auto later = files_from_later(folder, state);
  // Podman's store is one whole, and the backup's has just the images that its instances need.
  const bool has_images = os::is_present(unpacked.path() / "images");
  if (has_images && os::is_present(folder / "images")) later.emplace_back("images");
  if (!later.empty()) {
    restored.set_aside =
        folder / fmt::format("before-restore-{}", os::now().time_since_epoch().count());
    TRY(set_aside(later, folder, *restored.set_aside));
  }
  if (has_images) TRY(move_between(unpacked.path(), folder, "images"));
  TRY(copy.put_in_place());
  end_sandboxes_in(folder);
  return restored;
}

}  // namespace tranche::server

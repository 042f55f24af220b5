#include <algorithm>

#include "cli/output/print.h"
#include "cli/output/progress_bar.h"
#include "cli/parser/session.h"
#include "core/text.h"
#include "launch/state_folder.h"
#include "os/clock.h"
#include "programs/tranche/server_verbs.h"
#include "server/backup/backups.h"
#include "server/stores.h"

namespace tranche::cli {
namespace {

std::optional<os::Path> named_folder(const Arguments& typed) {
  return typed.field("state_dir");
}

/// By default, the one that has the server's socket, or had it.
Result<os::Path> folder_of(const Session& session, const Arguments& typed) {
  if (const auto named = named_folder(typed)) return *named;
  if (!session.is_local()) {
    return fail(Code::invalid_argument,
                "this works on the server's own files, and not over the network.\nRun it there, "
                "with sudo.");
  }
  const os::Path socket = session.address().substr(std::size("unix"));
  auto usual = launch::usual_sockets();
  if (os::is_present(socket) || std::ranges::count(usual, socket) == 0) return socket.parent_path();
  std::erase_if(usual, [](const os::Path& each) { return !os::is_present(each.parent_path()); });
  if (usual.size() == 1) return usual.front().parent_path();
  return fail(Code::invalid_argument,
              "no server is running, and {} usual state folder exists.\nName one with --state-dir, "
              "such as {}.",
              usual.empty() ? "no" : "more than one", socket.parent_path().native());
}

/// A bar at a terminal, and elsewhere a line for each part and each ten seconds.
server::Progress progress_of(const char* doing) {
  if (isatty(STDERR_FILENO) != 0) {
    return [bar = std::make_shared<ProgressBar>()](const std::string& /*what*/, Bytes done,
                                                   Bytes all) {
      (*bar)(static_cast<std::size_t>(in_mib(done)), static_cast<std::size_t>(in_mib(all)) + 1,
             " MiB");
    };
  }
  return [doing, last = std::string(), told_at = Duration()](const std::string& what, Bytes done,
                                                             Bytes all) mutable {
    if (std::exchange(last, what) == what && os::uptime() - told_at < std::chrono::seconds(10))
      return;
    told_at = os::uptime();
    tell(fmt::format("{} {}: {} of {} MiB done.", doing, what, in_mib(done), in_mib(all) + 1));
  };
}

Result<int> back_up(Session& session, const Arguments& typed) {
  const auto database = server::database_url(optional_at<std::string>(typed.fields, "database"));
  const auto size = TRY(server::back_up(TRY(folder_of(session, typed)), database, typed.name(),
                                        typed.has("store_only"), progress_of("backing up")));
  session.present({{"file", typed.name()}, {"bytes", size.count}}, [](const Json& done) {
    return fmt::format("wrote {}, of {} bytes\n", shown(done.at("file")), shown(done.at("bytes")));
  });
  return 0;
}

Result<int> restore(Session& session, const Arguments& typed) {
  const auto folder = TRY(folder_of(session, typed));
  const auto restored = TRY(server::restore(typed.name(), folder, typed.has("keep_credentials"),
                                            progress_of("unpacking")));
  const Json view{{"state_dir", folder},
                  {"jobs_ended", restored.jobs_ended},
                  {"without_disks", restored.without_disks},
                  {"revoked", restored.revoked},
                  {"configuration", or_null(restored.configuration)},
                  {"set_aside", or_null(restored.set_aside)}};
  if (restored.revoked_unseen) {
    tell(fmt::format(
        "no later store says which tokens, keys, sessions and logins were revoked since, so all {} "
        "are.\nIf none was, restore into an empty folder with --keep-credentials.",
        restored.revoked));
  }
  if (!restored.revoked_unseen && restored.revoked > 0 && !session.wants_json())
    tell(fmt::format("{} of its tokens, keys, sessions and logins ended since, and stay so.",
                     restored.revoked));
  if (!restored.without_disks.empty() && !session.wants_json()) {
    tell(fmt::format(
        "these instances stay stopped, since their disks are missing: {}.\nPut their folders back "
        "in {}, or give up what was on them: tranche instance reset-disks ID",
        join({restored.without_disks.begin(), restored.without_disks.end()}, ", "),
        (folder / "instances").native()));
  }
  session.present(view, [](const Json& done) {
    const auto& aside = done.at("set_aside");
    return fmt::format(
        "restored the store of {}. Start the server.\nUnfinished jobs in it, which will not run "
        "again: {}\n{}{}",
        shown(done.at("state_dir")), shown(done.at("jobs_ended")),
        done.at("configuration").is_null()
            ? ""
            : fmt::format("The configuration that it had is in {}.\n",
                          shown(done.at("configuration"))),
        aside.is_null() ? "" : fmt::format("What was there is in {}.\n", shown(aside)));
  });
  return 0;
}

Result<int> move(Session& session, const Arguments& typed) {
  const auto rows =
      TRY(server::move_store(named_folder(typed).value_or(launch::default_state_folder(false)),
                             typed.fields.at("database")));
  session.present({{"rows", rows}}, [](const Json& moved) {
    return fmt::format("moved {} rows. From now on, serve with --database.\n",
                       shown(moved.at("rows")));
  });
  return 0;
}

}  // namespace

std::vector<Verb> backup_verbs() {
  constexpr auto folder =
      value("--state-dir", "DIR", "The server's (default: the one that this machine has)");
  return {
      {"backup",
       "Copy all that the server keeps to a new file, while it serves",
       back_up,
       {operand("FILE", "The backup"),
        folder,
        value("--database", "URL",
              "For a server whose store is in PostgreSQL (or TRANCHE_DATABASE)"),
        {"--store-only", "Leave out disks, snapshots, images, logs and the configuration"}}},
      {"restore",
       "Put a backup in an empty folder, or a stopped server's",
       restore,
       {operand("FILE", "The backup"),
        folder,
        {"--keep-credentials",
         "Let its tokens, keys and sessions work, where no later store says which were revoked"}}}};
}

Noun store_noun() {
  return {"store",
          "Where a server keeps its state",
          {{"move",
            "Move a stopped server's SQLite store into an empty PostgreSQL database",
            move,
            {value("--state-dir", "DIR", "That server's (default /var/lib/tranche)"),
             required_value("--database", "URL", "postgresql://USER@HOST/NAME")}}}};
}

}  // namespace tranche::cli

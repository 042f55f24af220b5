#include <algorithm>

#include "cli/print.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "core/text.h"
#include "server/backups.h"
#include "server/state_folder.h"
#include "server/stores.h"

namespace tranche::cli {
namespace {

std::optional<os::Path> named_folder(const Arguments& typed) {
  return typed.fields.contains("state_dir") ? std::optional(typed.fields.at("state_dir"))
                                            : std::nullopt;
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
  auto usual = server::usual_sockets();
  if (os::is_present(socket) || std::ranges::count(usual, socket) == 0) return socket.parent_path();
  std::erase_if(usual, [](const os::Path& each) { return !os::is_present(each.parent_path()); });
  if (usual.size() == 1) return usual.front().parent_path();
  return fail(Code::invalid_argument,
              "no server is running, and {} usual state folder exists.\nName one with --state-dir, "
              "such as {}.",
              usual.empty() ? "no" : "more than one", socket.parent_path().native());
}

Result<int> back_up(Session& session, const Arguments& typed) {
  const auto size = TRY(server::back_up(TRY(folder_of(session, typed)), typed.name()));
  session.present({{"file", typed.name()}, {"bytes", size.count}}, [](const Json& done) {
    return fmt::format("wrote {}, of {} bytes\n", shown(done.at("file")), shown(done.at("bytes")));
  });
  return 0;
}

Result<int> restore(Session& session, const Arguments& typed) {
  const auto folder = TRY(folder_of(session, typed));
  const auto restored = TRY(server::restore(typed.name(), folder));
  const Json view{{"state_dir", folder},
                  {"jobs_ended", restored.jobs_ended},
                  {"without_disks", restored.without_disks},
                  {"set_aside", or_null(restored.set_aside)}};
  if (!restored.without_disks.empty() && !session.wants_json()) {
    tell(
        fmt::format("these instances stay stopped, since their disks are missing: {}.\nPut their "
                    "folders back in {} before anybody starts them.",
                    join({restored.without_disks.begin(), restored.without_disks.end()}, ", "),
                    (folder / "instances").native()));
  }
  session.present(view, [](const Json& done) {
    const auto& aside = done.at("set_aside");
    return fmt::format(
        "restored the store of {}. Start the server.\nUnfinished jobs in it, which will not run "
        "again: {}\n{}",
        shown(done.at("state_dir")), shown(done.at("jobs_ended")),
        aside.is_null() ? "" : fmt::format("What was there is in {}.\n", shown(aside)));
  });
  return 0;
}

Result<int> move(Session& session, const Arguments& typed) {
  const auto rows =
      TRY(server::move_store(named_folder(typed).value_or(server::default_state_folder(false)),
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
  return {{"backup",
           "Copy the server's store to a new file, while it serves",
           back_up,
           {operand("FILE", "The backup"), folder}},
          {"restore",
           "Put a backup in the place of a stopped server's store",
           restore,
           {operand("FILE", "The backup"), folder}}};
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

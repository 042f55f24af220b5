#include "server/stores.h"

#include <fcntl.h>

#include "launch/state_folder.h"
#include "os/process.h"
#include "server/leader_lease.h"
#include "store/copy.h"
#include "store/postgres.h"
#include "store/sql_store.h"
#include "store/sqlite.h"

namespace tranche::server {
namespace {

constexpr const char* moved_name = "tranche.db.moved";

Result<std::int64_t> copy_to(const std::string& url, store::Term term, const os::Path& file) {
  const auto from = TRY(store::open_sqlite(file));
  const auto to = TRY(store::open_postgres(url));
  return store::copy_store(*from, *to, term);
}

}  // namespace

std::optional<std::string> database_url(const std::optional<std::string>& flag) {
  auto set = os::environment_variable("TRANCHE_DATABASE");
  return flag || set.empty() ? flag : std::move(set);
}

Result<std::unique_ptr<store::Store>> open_own_store(const os::Path& folder) {
  if (os::is_present(folder / moved_name) && !os::is_present(folder / launch::store_name)) {
    return fail(Code::invalid_state,
                "the store of {} has been moved to PostgreSQL.\nServe with --database. To go back "
                "to it as it was then, rename {} to {}.",
                folder.native(), moved_name, launch::store_name);
  }
  // The logs' folder is made only once there is a store.
  std::error_code missing;
  if (os::is_present(folder / "logs") &&
      (file_size(folder / launch::store_name, missing) == 0 || missing)) {
    return fail(Code::invalid_state,
                "{} has been served, and its {} is missing or empty.\nServe with the --database "
                "that it had, "
                "use `tranche restore BACKUP`, or start afresh with another --state-dir.",
                folder.native(), launch::store_name);
  }
  // SQLite gives its other files the mode of this one.
  TRY(os::open_file(folder / launch::store_name, O_RDONLY | O_CREAT | O_NOFOLLOW, 0600));
  return store::open_sqlite_store(folder / launch::store_name);
}

Result<std::int64_t> move_store(const os::Path& folder, const std::string& url) {
  const auto file = folder / launch::store_name;
  if (!os::is_present(file)) {
    return fail(Code::not_found, "there is no {}.\nName the server's folder with --state-dir.",
                file.native());
  }
  const auto claim = TRY(launch::claim_state_folder(folder));
  // That brings it to the latest format, and reads each row of its state.
  TRY(store::open_sqlite_store(file));
  auto lead = TRY(open_lead(url));
  const auto term = TRY(lead.take());
  if (!term) {
    return fail(Code::invalid_state, "a server ({}) is using that database.\nName an empty one.",
                TRY(lead.holder()));
  }
  auto rows = copy_to(url, *term, file);
  (void)lead.give_up(*term);
  if (rows && rename(file.c_str(), (folder / moved_name).c_str()) != 0)
    return os::cannot("set {} aside, though it has been copied", file.native());
  return rows;
}

}  // namespace tranche::server

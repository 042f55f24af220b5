#include "server/stores.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <condition_variable>
#include <mutex>

#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "server/state_folder.h"
#include "store/copy.h"
#include "store/postgres.h"
#include "store/sql_store.h"
#include "store/sqlite.h"

namespace tranche::server {
namespace {

using namespace std::chrono_literals;

constexpr const char* file_name = "tranche.db";
constexpr const char* moved_name = "tranche.db.moved";
constexpr Duration between_renewals = 1s;
constexpr Duration between_tries = 500ms;

Result<store::Lead> open_lead(const std::string& url) {
  utsname system{};
  uname(&system);
  auto lead = store::Lead::open(url, fmt::format("{}, pid {}", &system.nodename[0], getpid()));
  if (lead || lead.error().message.find('\n') != std::string::npos) return lead;
  return fail(lead.error().code,
              "cannot use the database: {}.\nCheck its URL, that it runs, and that its user may "
              "create a schema.",
              lead.error().message);
}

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
  if (os::is_present(folder / moved_name) && !os::is_present(folder / file_name)) {
    return fail(Code::invalid_state,
                "the store of {} has been moved to PostgreSQL.\nServe with --database. To go back "
                "to it as it was then, rename {} to {}.",
                folder.native(), moved_name, file_name);
  }
  // SQLite gives its other files the mode of this one.
  TRY(os::open_file(folder / file_name, O_RDONLY | O_CREAT | O_NOFOLLOW, 0600));
  return store::open_sqlite_store(folder / file_name);
}

Result<std::int64_t> move_store(const os::Path& folder, const std::string& url) {
  const auto file = folder / file_name;
  if (!os::is_present(file)) {
    return fail(Code::not_found, "there is no {}.\nName the server's folder with --state-dir.",
                file.native());
  }
  const auto claim = TRY(claim_state_folder(folder));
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

Result<bool> is_first_to_serve(store::Store& store, const std::string& server_id) {
  constexpr const char* key = "first_server";
  const auto settings = TRY(store.load()).settings;
  if (settings.contains(key)) return settings.at(key) == server_id;
  TRY(store.commit(std::vector<Change>{Setting{key, server_id}}));
  return true;
}

Result<std::unique_ptr<Tenure>> Tenure::open(const std::string& url) {
  return std::make_unique<Tenure>(TRY(open_lead(url)), url);
}

void Tenure::end() {
  renewing_ = {};
  sure_until_ = Duration{};
  if (const auto term = std::exchange(term_, std::nullopt)) (void)lead_.give_up(*term);
}

Result<std::unique_ptr<store::Store>> Tenure::begin(int interrupt) {
  for (bool has_said = false;; has_said = true) {
    const auto asked_at = os::uptime();
    term_ = lead_.take().value_or(std::nullopt);
    if (const auto term = term_) {
      sure_until_ = asked_at + store::Lead::usual_lease;
      renewing_ = std::jthread(
          [this, term](const std::stop_token& stopped) { renew_until(stopped, *term); });
      log::info("leading, in term {}", static_cast<std::int64_t>(*term));
      return store::open_postgres_store(url_, *term);
    }
    if (!has_said) log::info("standing by, while {} leads", lead_.holder().value_or("another"));
    if (os::is_readable(interrupt, between_tries)) return nullptr;
  }
}

bool Tenure::is_sure() const {
  return os::uptime() < sure_until_.load();
}

void Tenure::renew_until(const std::stop_token& stopped, store::Term term) {
  std::mutex mutex;
  std::unique_lock locked(mutex);
  const auto is_stopped = [&] { return stopped.stop_requested(); };
  while (!std::condition_variable_any().wait_for(locked, stopped, between_renewals, is_stopped)) {
    const auto asked_at = os::uptime();
    const auto renewed = lead_.renew(term);
    if (!renewed) continue;
    if (!*renewed) {
      log::warning("another server has taken the lead, so this one ends");
      _exit(1);
    }
    sure_until_ = asked_at + store::Lead::usual_lease;
  }
}

}  // namespace tranche::server

#include "store/migrations.h"

#include <array>

#include <fmt/format.h>

namespace tranche::store {
namespace {

// Only ever add to the end. A row's `document` is all of it (store/documents.cpp), and its other
// columns are copies to search by.
constexpr std::array all_scripts{
    R"sql(
      CREATE TABLE jobs (
        id       BIGINT PRIMARY KEY,
        project  TEXT NOT NULL,
        uid      BIGINT NOT NULL,
        owner    TEXT NOT NULL,
        name     TEXT NOT NULL,
        finished INTEGER NOT NULL,
        document TEXT NOT NULL
      );
      CREATE INDEX unfinished_jobs ON jobs (id) WHERE finished = 0;
      CREATE INDEX named_jobs ON jobs (name, id) WHERE name <> '';
      CREATE TABLE projects (name TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE tokens (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE settings (name TEXT PRIMARY KEY, document TEXT NOT NULL);
    )sql",
    R"sql(
      CREATE TABLE departments (name TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE upkeep (subject TEXT PRIMARY KEY, document TEXT NOT NULL);
    )sql",
    R"sql(
      ALTER TABLE jobs ADD COLUMN instance TEXT NOT NULL DEFAULT '';
      CREATE TABLE access_keys (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE gpus (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE instances (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE images (id TEXT PRIMARY KEY, document TEXT NOT NULL);
    )sql",
    // The ledger, its sums by day and the history are plain columns, in the units of
    // core/quantity.h.
    R"sql(
      CREATE TABLE prices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE tabs (holder TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE purses (project TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE notices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE audit (
        number {row_number} PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL
      );
      CREATE TABLE ledger (
        number {row_number} PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      );
      CREATE INDEX ledger_of_projects ON ledger (project, number);
      {ledger_triggers}
      CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL,
        PRIMARY KEY (day, project, owner, model)
      ) {in_key_order};
      CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) {in_key_order};
    )sql",
    "CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT NOT NULL);",
    R"sql(
      CREATE TABLE sessions (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE INDEX jobs_of_projects ON jobs (project, id);
      CREATE INDEX jobs_of_uids ON jobs (uid, id);
      CREATE INDEX jobs_of_owners ON jobs (owner, id);
    )sql",
    // A job's document has only the start of a long command. The whole is kept once, for the jobs
    // from `id` to `last_id`.
    R"sql(
      CREATE TABLE commands (id BIGINT PRIMARY KEY, last_id BIGINT NOT NULL, document TEXT NOT NULL);
      CREATE TABLE people (name TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE logins (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE receipts (id TEXT PRIMARY KEY, at BIGINT NOT NULL, document TEXT NOT NULL);
      CREATE INDEX receipts_by_age ON receipts (at);
    )sql",
    // A cost is the sum of the ledger's charges to one job, or else to one instance. The ledger
    // does not say which instance had a flexible GPU, but one that it still has with its size was
    // its own. A job's state is empty until the job next changes.
    R"sql(
      ALTER TABLE jobs ADD COLUMN state TEXT NOT NULL DEFAULT '';
      CREATE TABLE costs (
        job BIGINT NOT NULL, instance TEXT NOT NULL, amount BIGINT NOT NULL,
        PRIMARY KEY (job, instance)
      ) {in_key_order};
      INSERT INTO costs
        SELECT CAST(substr(rtrim(rtrim(holder, '0123456789'), '.'), 5) AS BIGINT), '', -sum(amount)
        FROM ledger WHERE holder LIKE 'job-%' GROUP BY 1;
      INSERT INTO costs
        SELECT 0, instances.id, -sum(charged.amount)
        FROM (SELECT holder, sum(amount) AS amount FROM ledger WHERE size <> '' GROUP BY holder) charged
        JOIN gpus ON gpus.id = charged.holder
        JOIN instances ON gpus.document LIKE '%"instance":"' || instances.id || '"%'
        GROUP BY instances.id;
    )sql",
    // The new columns are null in the rows that there already are.
    R"sql(
      ALTER TABLE jobs ADD COLUMN finished_at BIGINT;
      ALTER TABLE ledger ADD COLUMN memory BIGINT;
      ALTER TABLE usage ADD COLUMN memory BIGINT;
      CREATE TABLE windows (name TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE users (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE notifications (id TEXT PRIMARY KEY, document TEXT NOT NULL);
      CREATE TABLE spending (
        project TEXT NOT NULL, owner TEXT NOT NULL, document TEXT NOT NULL,
        PRIMARY KEY (project, owner)
      );
    )sql",
};

/// Returns whether there was one to take. It reads the format in its own transaction, since two
/// servers may start at once.
Result<bool> take_next_step(Database& database, std::span<const char* const> scripts) {
  const auto found = TRY(database.format());
  if (found == scripts.size()) return false;
  if (found > scripts.size()) {
    return fail(Code::invalid_state,
                "a newer Tranche wrote it, in format {}, and this one reads up to {}.\nServe it "
                "with the newer release.",
                found, scripts.size());
  }
  const auto& dialect = database.dialect();
  TRY(database.execute(fmt::format(fmt::runtime(scripts[found]),
                                   fmt::arg("row_number", dialect.row_number),
                                   fmt::arg("in_key_order", dialect.in_key_order),
                                   fmt::arg("ledger_triggers", dialect.ledger_triggers))));
  TRY(database.set_format(found + 1));
  return true;
}

}  // namespace

std::span<const char* const> migrations() {
  return all_scripts;
}

Result<> migrate(Database& database, std::span<const char* const> scripts) {
  for (bool goes_on = true; goes_on;) {
    TRY(database.transact([&] {
      return take_next_step(database, scripts).map([&](bool took_one) { goes_on = took_one; });
    }));
  }
  return {};
}

}  // namespace tranche::store

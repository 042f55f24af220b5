#include "store/migrations.h"

#include <array>

namespace tranche::store {
namespace {

/// "Trnc".
constexpr std::int64_t application_id = 0x54726E63;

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
      CREATE TABLE audit (number INTEGER PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL);
      CREATE TABLE ledger (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      );
      CREATE INDEX ledger_of_projects ON ledger (project, number);
      CREATE TRIGGER ledger_is_not_changed BEFORE UPDATE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
      CREATE TRIGGER ledger_is_not_cut BEFORE DELETE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
      CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL,
        PRIMARY KEY (day, project, owner, model)
      ) WITHOUT ROWID;
      CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) WITHOUT ROWID;
    )sql",
};

}  // namespace

std::span<const char* const> migrations() {
  return all_scripts;
}

Result<> migrate(Sqlite& database, std::span<const char* const> scripts) {
  const auto is_empty = TRY(database.query_number("SELECT count(*) FROM sqlite_master")) == 0;
  if (!is_empty && TRY(database.query_number("PRAGMA application_id")) != application_id) {
    return fail(Code::invalid_state, "it is another program's database");
  }
  const auto found = static_cast<std::size_t>(TRY(database.query_number("PRAGMA user_version")));
  if (found > scripts.size()) {
    return fail(Code::invalid_state,
                "a newer Tranche wrote it, in format {}, and this one reads up to {}.\nServe it "
                "with the newer release.",
                found, scripts.size());
  }
  for (auto format = found; format < scripts.size(); ++format) {
    TRY(database.transact([&] {
      return database.execute(
          fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};", scripts[format],
                      application_id, format + 1));
    }));
  }
  return {};
}

}  // namespace tranche::store

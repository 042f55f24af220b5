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

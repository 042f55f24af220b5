#include "store/sqlite.h"

#include <sqlite3.h>

#include "core/text.h"

namespace tranche::store {

void Sqlite::Close::operator()(sqlite3* connection) const {
  sqlite3_close_v2(connection);
}

void Sqlite::Close::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Failure Sqlite::last_error() const {
  return fail(Code::unavailable, "{}", sqlite3_errmsg(connection_.get()));
}

Result<Sqlite> Sqlite::open(const std::string& path) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  Sqlite database;
  database.connection_.reset(connection);
  if (status != SQLITE_OK) return database.last_error();
  // Somebody may be reading it with the sqlite3 program.
  sqlite3_busy_timeout(connection, 2000);
  return database;
}

Result<> Sqlite::execute(const std::string& script) {
  if (sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK) {
    return {};
  }
  return last_error();
}

Result<std::vector<std::string>> Sqlite::query(const std::string& statement,
                                               const std::vector<Value>& parameters) {
  auto& cached = statements_[statement];
  if (!cached) {
    sqlite3_stmt* fresh = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), statement.c_str(), -1, &fresh, nullptr) !=
        SQLITE_OK) {
      return last_error();
    }
    cached.reset(fresh);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> running(cached.get(), sqlite3_reset);
  for (int place = 1; const auto& parameter : parameters) {
    const auto* text = std::get_if<std::string>(&parameter);
    const int status = text != nullptr ? sqlite3_bind_text64(running.get(), place, text->data(),
                                                             text->size(), nullptr, SQLITE_UTF8)
                                       : sqlite3_bind_int64(running.get(), place,
                                                            std::get<std::int64_t>(parameter));
    if (status != SQLITE_OK) return last_error();
    ++place;
  }

  std::vector<std::string> rows;
  for (int status = sqlite3_step(running.get()); status != SQLITE_DONE;
       status = sqlite3_step(running.get())) {
    if (status != SQLITE_ROW) return last_error();
    const auto* text = sqlite3_column_text(running.get(), 0);
    rows.emplace_back(text, text + sqlite3_column_bytes(running.get(), 0));
  }
  return rows;
}

Result<std::int64_t> Sqlite::query_number(const std::string& statement) {
  const auto rows = TRY(query(statement));
  return rows.empty() ? 0 : parse_integer<std::int64_t>(rows.front()).value_or(0);
}

}  // namespace tranche::store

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

std::string Sqlite::Columns::text() {
  const auto* text = sqlite3_column_text(statement_, next_);
  return {text, text + sqlite3_column_bytes(statement_, next_++)};
}

std::int64_t Sqlite::Columns::number() {
  return sqlite3_column_int64(statement_, next_++);
}

std::optional<std::int64_t> Sqlite::Columns::number_or_null() {
  const bool is_null = sqlite3_column_type(statement_, next_) == SQLITE_NULL;
  const auto value = number();
  return is_null ? std::nullopt : std::optional(value);
}

Result<> Sqlite::for_each_row(const std::string& statement, const std::vector<Value>& parameters,
                              const std::function<void(Columns)>& take) {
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
    int status = sqlite3_bind_null(running.get(), place);
    if (const auto* text = std::get_if<std::string>(&parameter)) {
      status = sqlite3_bind_text64(running.get(), place, text->data(), text->size(), nullptr,
                                   SQLITE_UTF8);
    } else if (const auto* number = std::get_if<std::int64_t>(&parameter)) {
      status = sqlite3_bind_int64(running.get(), place, *number);
    }
    if (status != SQLITE_OK) return last_error();
    ++place;
  }

  for (int status = sqlite3_step(running.get()); status != SQLITE_DONE;
       status = sqlite3_step(running.get())) {
    if (status != SQLITE_ROW) return last_error();
    take(Columns(running.get()));
  }
  return {};
}

Result<std::vector<std::string>> Sqlite::query(const std::string& statement,
                                               const std::vector<Value>& parameters) {
  std::vector<std::string> rows;
  TRY(for_each_row(statement, parameters, [&](Columns row) { rows.push_back(row.text()); }));
  return rows;
}

Result<std::int64_t> Sqlite::query_number(const std::string& statement) {
  const auto rows = TRY(query(statement));
  return rows.empty() ? 0 : parse_integer<std::int64_t>(rows.front()).value_or(0);
}

}  // namespace tranche::store

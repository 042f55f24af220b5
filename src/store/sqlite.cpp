#include "store/sqlite.h"

#include <map>

#include <sqlite3.h>

namespace tranche::store {
namespace {

/// "Trnc".
constexpr std::int64_t application_id = 0x54726E63;

constexpr Dialect sqlite_dialect{.row_number = "INTEGER",
                                 .in_key_order = "WITHOUT ROWID",
                                 .ledger_triggers = R"sql(
      CREATE TRIGGER ledger_is_not_changed BEFORE UPDATE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
      CREATE TRIGGER ledger_is_not_cut BEFORE DELETE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;)sql",
                                 .elements = "SELECT value FROM json_each(?)"};

struct Close {
  void operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};

class SqliteRow final : public Columns {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  [[nodiscard]] int count() const override { return sqlite3_column_count(statement_); }

  std::optional<std::string> text_or_null() override {
    const int column = next_++;
    if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
    const auto* text = sqlite3_column_text(statement_, column);
    return std::string(text, text + sqlite3_column_bytes(statement_, column));
  }

  std::optional<std::int64_t> number_or_null() override {
    const int column = next_++;
    if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
    return sqlite3_column_int64(statement_, column);
  }

 private:
  sqlite3_stmt* statement_;
  int next_ = 0;
};

class Sqlite final : public Database {
 public:
  explicit Sqlite(sqlite3* connection) : connection_(connection) {}

  [[nodiscard]] Failure last_error() const {
    return fail(Code::unavailable, "{}", sqlite3_errmsg(connection_.get()));
  }

  [[nodiscard]] const Dialect& dialect() const override { return sqlite_dialect; }

  Result<> execute(const std::string& script) override {
    if (sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      return last_error();
    return {};
  }

  Result<> for_each_row(const std::string& statement, const std::vector<Value>& parameters,
                        const Take& take) override {
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> running(TRY(prepared(statement)),
                                                                        sqlite3_reset);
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
      SqliteRow row(running.get());
      take(row);
    }
    return {};
  }

  Result<> transact(const std::function<Result<>()>& work) override {
    TRY(execute("BEGIN IMMEDIATE"));
    auto done = work().and_then([&] { return execute("COMMIT"); });
    // SQLite may have rolled back already, in which case this fails harmlessly.
    if (!done) (void)execute("ROLLBACK");
    return done;
  }

  Result<std::size_t> format() override {
    const auto is_empty = TRY(query_number("SELECT count(*) FROM sqlite_master")) == 0;
    if (!is_empty && TRY(query_number("PRAGMA application_id")) != application_id)
      return fail(Code::invalid_state, "it is another program's database");
    return static_cast<std::size_t>(TRY(query_number("PRAGMA user_version")));
  }

  Result<> set_format(std::size_t format) override {
    return execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               application_id, format));
  }

 private:
  Result<sqlite3_stmt*> prepared(const std::string& statement) {
    auto& cached = statements_[statement];
    if (cached) return cached.get();
    sqlite3_stmt* fresh = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), statement.c_str(), -1, &fresh, nullptr) != SQLITE_OK)
      return last_error();
    cached.reset(fresh);
    return fresh;
  }

  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace

Result<> check_pages(Database& sqlite) {
  const auto found = TRY(sqlite.query("PRAGMA quick_check(1)"));
  if (found == std::vector<std::string>{"ok"}) return {};
  return fail(Code::invalid_state, "it is damaged ({})",
              found.empty() ? "" : found[0].substr(found[0].rfind('\n') + 1));
}

Result<std::unique_ptr<Database>> open_sqlite(const std::string& path) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  auto database = std::make_unique<Sqlite>(connection);
  if (status != SQLITE_OK) return database->last_error();
  // Somebody may be reading it with the sqlite3 program.
  sqlite3_busy_timeout(connection, 2000);
  return database;
}

}  // namespace tranche::store

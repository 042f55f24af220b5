#include "store/copy.h"

#include <utility>

#include "core/text.h"
#include "store/migrations.h"

namespace tranche::store {
namespace {

Result<std::int64_t> copy_table(Database& from, Database& to, const std::string& table) {
  const auto count = "SELECT count(*) FROM " + table;
  if (TRY(to.query_number(count)) > 0) {
    return fail(Code::invalid_state,
                "that database already holds a store of Tranche's.\nName an empty one.");
  }
  Result<> copied;
  TRY(from.for_each_row("SELECT * FROM " + table, {}, [&](Columns& row) {
    std::vector<Value> values;
    while (std::ssize(values) < row.count()) {
      auto text = row.text_or_null();
      values.push_back(text ? Value(std::move(*text)) : Value(std::monostate()));
    }
    const auto marks = join(std::vector<std::string>(values.size(), "?"), ", ");
    if (copied) copied = to.run(fmt::format("INSERT INTO {} VALUES ({})", table, marks), values);
  }));
  TRY(copied);
  return to.query_number(count);
}

Result<std::vector<std::string>> tables_of(Database& sqlite) {
  return sqlite.query("SELECT name FROM sqlite_master WHERE type = 'table'");
}

}  // namespace

Result<std::int64_t> copy_store(Database& from, Database& to, Term term) {
  const auto tables = TRY(tables_of(from));
  std::int64_t rows = 0;
  TRY(to.transact([&]() -> Result<> {
    for (const auto& table : tables) rows += TRY(copy_table(from, to, table));
    return check_still_leads(to, term);
  }));
  return rows;
}

Result<> snapshot_store(Database& postgres, Database& sqlite) {
  TRY(
      postgres.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                       "SET LOCAL idle_in_transaction_session_timeout = 0"));
  const auto format = postgres.query_number("SELECT number FROM format");
  if (!format || std::cmp_greater(*format, migrations().size()))
    return fail(Code::invalid_state, "it has no store that this release can read");
  TRY(migrate(sqlite, migrations().first(static_cast<std::size_t>(*format))));
  const auto tables = TRY(tables_of(sqlite));
  return sqlite.transact([&]() -> Result<> {
    for (const auto& table : tables) TRY(copy_table(postgres, sqlite, table));
    return {};
  });
}

}  // namespace tranche::store

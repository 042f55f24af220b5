#include "store/copy.h"

#include "core/text.h"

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

}  // namespace

Result<std::int64_t> copy_store(Database& from, Database& to, Term term) {
  const auto tables = TRY(from.query("SELECT name FROM sqlite_master WHERE type = 'table'"));
  std::int64_t rows = 0;
  TRY(to.transact([&]() -> Result<> {
    for (const auto& table : tables) rows += TRY(copy_table(from, to, table));
    return check_still_leads(to, term);
  }));
  return rows;
}

}  // namespace tranche::store

#include "store/database.h"

#include "core/text.h"

namespace tranche::store {

Result<std::vector<std::string>> Database::query(const std::string& statement,
                                                 const std::vector<Value>& parameters) {
  std::vector<std::string> rows;
  TRY(for_each_row(statement, parameters, [&](Columns& row) { rows.push_back(row.text()); }));
  return rows;
}

Result<std::int64_t> Database::query_number(const std::string& statement,
                                            const std::vector<Value>& parameters) {
  const auto rows = TRY(query(statement, parameters));
  return rows.empty() ? 0 : parse_integer<std::int64_t>(rows.front()).value_or(0);
}

}  // namespace tranche::store

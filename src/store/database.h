#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/result.h"

namespace tranche::store {

/// `std::monostate` is NULL.
using Value = std::variant<std::int64_t, std::string, std::monostate>;

/// Gives the columns of a row in turn.
class Columns {
 public:
  virtual ~Columns() = default;

  [[nodiscard]] virtual int count() const = 0;
  virtual std::optional<std::string> text_or_null() = 0;
  virtual std::optional<std::int64_t> number_or_null() = 0;

  std::string text() { return text_or_null().value_or(""); }
  std::int64_t number() { return number_or_null().value_or(0); }
};

/// The few things that SQLite and PostgreSQL spell differently.
struct Dialect {
  /// The type of a primary key that counts up.
  const char* row_number;
  /// Follows a table that is best kept in the order of its key.
  const char* in_key_order;
  /// Makes the triggers that refuse to change or delete a row of the ledger.
  const char* ledger_triggers;
  /// Selects the texts of a parameter that is a JSON array.
  const char* elements;
};

/// One connection. Parameters are written `?`, or all as `?1`, `?2` and so on.
class Database {
 public:
  using Take = std::function<void(Columns&)>;

  virtual ~Database() = default;

  [[nodiscard]] virtual const Dialect& dialect() const = 0;

  /// Any number of statements, with no parameters.
  virtual Result<> execute(const std::string& script) = 0;

  /// The statement may be kept prepared, so its text must not vary with the input.
  virtual Result<> for_each_row(const std::string& statement, const std::vector<Value>& parameters,
                                const Take& take) = 0;

  /// For one that yields no rows. In a transaction, its failure may show only in a later step.
  virtual Result<> run(const std::string& statement, const std::vector<Value>& parameters) {
    return for_each_row(statement, parameters, [](Columns& /*row*/) {});
  }

  /// Commits if `work` succeeds, and otherwise leaves nothing of it. One runs at a time.
  virtual Result<> transact(const std::function<Result<>()>& work) = 0;

  /// How many migrations it has had. It fails for another program's database.
  virtual Result<std::size_t> format() = 0;
  virtual Result<> set_format(std::size_t format) = 0;

  /// The first column of each row.
  Result<std::vector<std::string>> query(const std::string& statement,
                                         const std::vector<Value>& parameters = {});

  /// Of the first row. 0 if there is none.
  Result<std::int64_t> query_number(const std::string& statement,
                                    const std::vector<Value>& parameters = {});
};

}  // namespace tranche::store

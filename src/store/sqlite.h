#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tranche::store {

/// One connection to an SQLite database.
class Sqlite {
 public:
  /// `std::monostate` is NULL.
  using Value = std::variant<std::int64_t, std::string, std::monostate>;

  /// Gives the columns of a row in turn.
  class Columns {
   public:
    explicit Columns(sqlite3_stmt* statement) : statement_(statement) {}

    std::string text();
    std::int64_t number();
    std::optional<std::int64_t> number_or_null();

   private:
    sqlite3_stmt* statement_;
    int next_ = 0;
  };

  static Result<Sqlite> open(const std::string& path);

  /// Any number of statements, with no parameters.
  Result<> execute(const std::string& script);

  /// The statement is prepared once, so its text must not vary with the input.
  Result<> for_each_row(const std::string& statement, const std::vector<Value>& parameters,
                        const std::function<void(Columns)>& take);

  /// For one that yields no rows.
  Result<> run(const std::string& statement, const std::vector<Value>& parameters) {
    return for_each_row(statement, parameters, [](Columns /*row*/) {});
  }

  /// The first column of each row.
  Result<std::vector<std::string>> query(const std::string& statement,
                                         const std::vector<Value>& parameters = {});

  Result<std::int64_t> query_number(const std::string& statement);

  /// Commits if `work` succeeds, and otherwise leaves nothing of it.
  template <typename Work>
  Result<> transact(Work work) {
    TRY(execute("BEGIN IMMEDIATE"));
    auto done = work().and_then([&] { return execute("COMMIT"); });
    // SQLite may have rolled back already, in which case this fails harmlessly.
    if (!done) (void)execute("ROLLBACK");
    return done;
  }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  [[nodiscard]] Failure last_error() const;

  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace tranche::store

#pragma once

#include <cstdint>
#include <map>
#include <memory>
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
  using Value = std::variant<std::int64_t, std::string>;

  static Result<Sqlite> open(const std::string& path);

  /// Any number of statements, with no parameters.
  Result<> execute(const std::string& script);

  /// The first column of each row. The statement is prepared once, so its text must not vary with
  /// the input.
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

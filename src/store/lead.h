#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "core/quantity.h"
#include "store/database.h"

namespace tranche::store {

/// Counts the times that a server has taken the lead. Only the latest may commit.
enum class Term : std::int64_t {};

/// The right to write to a PostgreSQL store that several servers share. It is a lease, by the
/// database's clock, so it passes on whether its holder has died, frozen or been cut off.
class Lead {
 public:
  static constexpr Duration usual_lease = std::chrono::seconds(8);

  /// Creates or migrates the store. `name` is what the other servers are told.
  static Result<Lead> open(const std::string& url, std::string name, Duration lease = usual_lease);

  /// Absent while another's lease lasts.
  Result<std::optional<Term>> take();
  /// False once another has taken the lead.
  Result<bool> renew(Term term);
  /// Lets another take it at once.
  Result<> give_up(Term term);
  /// The name of the last to take it.
  Result<std::string> holder();

 private:
  std::unique_ptr<Database> database_;
  std::string name_;
  Duration lease_{};
};

/// Fails if that term is over. Call it in a transaction: no other can then begin until that ends.
Result<> check_still_leads(Database& database, Term term);

}  // namespace tranche::store

#include "store/lead.h"

#include "store/migrations.h"
#include "store/postgres.h"

namespace tranche::store {

Result<Lead> Lead::open(const std::string& url, std::string name, Duration lease) {
  Lead lead;
  lead.database_ = TRY(open_postgres(url));
  lead.name_ = std::move(name);
  lead.lease_ = lease;
  auto& database = *lead.database_;
  TRY(migrate(database));
  TRY(database.transact([&] {
    return database.execute(R"sql(
        CREATE TABLE IF NOT EXISTS lead (
          term BIGINT NOT NULL, holder TEXT NOT NULL, until TIMESTAMPTZ NOT NULL);
        INSERT INTO lead SELECT 0, '', '-infinity' WHERE NOT EXISTS (SELECT FROM lead))sql");
  }));
  return lead;
}

Result<std::optional<Term>> Lead::take() {
  const auto term = TRY(database_->query_number(
      "UPDATE lead SET term = term + 1, holder = ?, until = clock_timestamp() + ? * interval '1ms' "
      "WHERE until < clock_timestamp() RETURNING term",
      {name_, lease_.count()}));
  return term > 0 ? std::optional(Term{term}) : std::nullopt;
}

Result<bool> Lead::renew(Term term) {
  return TRY(database_->query_number(
             "UPDATE lead SET until = clock_timestamp() + ? * interval '1ms' WHERE term = ? "
             "RETURNING term",
             {lease_.count(), static_cast<std::int64_t>(term)})) > 0;
}

Result<> Lead::give_up(Term term) {
  return database_->run("UPDATE lead SET until = '-infinity' WHERE term = ?",
                        {static_cast<std::int64_t>(term)});
}

Result<std::string> Lead::holder() {
  return TRY(database_->query("SELECT holder FROM lead")).at(0);
}

Result<> check_still_leads(Database& database, Term term) {
  if (Term{TRY(database.query_number("SELECT term FROM lead FOR SHARE"))} == term) return {};
  return fail(Code::unavailable, "another server has taken the lead");
}

}  // namespace tranche::store

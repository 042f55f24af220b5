#pragma once

#include "store/database.h"
#include "store/store.h"

namespace tranche::store {

/// Of finished jobs, and of the audit log. The ledger is kept whole.
inline constexpr std::int64_t most_rows_kept = 1'000'000;

/// On one connection, and so for one thread at a time.
class SqlLogs final : public Logs {
 public:
  /// `database` must outlive it.
  explicit SqlLogs(Database& database) : database_(&database) {}

  // Each of these belongs in a transaction.
  Result<> add(const Entry& entry);
  Result<> add(const AuditRecord& audit);
  /// It also forgets what is no longer kept.
  Result<> add(const Reading& reading);

  Result<std::vector<Entry>> entries(const LogQuery& query) override;
  Result<std::vector<Usage>> usage(const UsageQuery& query) override;
  Result<std::vector<AuditRecord>> audit_records(const LogQuery& query) override;
  Result<std::vector<Job>> jobs(const JobQuery& query) override;
  Result<std::map<JobState, std::int64_t>> states_in(const JobRange& jobs) override;
  Result<std::map<JobId, Credits>> costs_in(const JobRange& jobs) override;
  Result<std::vector<Reading>> history(Duration step, Time since,
                                       const std::optional<std::string>& subject) override;

 private:
  Database* database_;
};

}  // namespace tranche::store

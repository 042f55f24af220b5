#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "store/sql_logs.h"

namespace tranche::store {

/// Reads each report on a connection that nobody else is using, and keeps a few of those open.
class Readers final : public Logs {
 public:
  using Connect = std::function<Result<std::unique_ptr<Database>>()>;

  explicit Readers(Connect connect) : connect_(std::move(connect)) {}

  Result<std::vector<Entry>> entries(const LogQuery& query) override {
    return read([&](SqlLogs logs) { return logs.entries(query); });
  }
  Result<std::vector<Usage>> usage(const UsageQuery& query) override {
    return read([&](SqlLogs logs) { return logs.usage(query); });
  }
  Result<std::vector<AuditRecord>> audit_records(const LogQuery& query) override {
    return read([&](SqlLogs logs) { return logs.audit_records(query); });
  }
  Result<std::vector<Job>> jobs(const JobQuery& query) override {
    return read([&](SqlLogs logs) { return logs.jobs(query); });
  }
  Result<std::map<JobState, std::int64_t>> states_in(const JobRange& jobs) override {
    return read([&](SqlLogs logs) { return logs.states_in(jobs); });
  }
  Result<std::map<JobId, Credits>> costs_in(const JobRange& jobs) override {
    return read([&](SqlLogs logs) { return logs.costs_in(jobs); });
  }
  Result<std::vector<Reading>> history(Duration step, Time since,
                                       const std::optional<std::string>& subject) override {
    return read([&](SqlLogs logs) { return logs.history(step, since, subject); });
  }

 private:
  static constexpr std::size_t most_idle = 4;

  template <typename Query>
  std::invoke_result_t<Query, SqlLogs> read(Query query) {
    std::unique_ptr<Database> database;
    std::unique_lock locked(mutex_);
    if (!idle_.empty()) {
      database = std::move(idle_.back());
      idle_.pop_back();
    }
    locked.unlock();
    if (!database) database = TRY(connect_());
    auto found = query(SqlLogs(*database));
    locked.lock();
    if (found && idle_.size() < most_idle) idle_.push_back(std::move(database));
    return found;
  }

  Connect connect_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Database>> idle_;
};

}  // namespace tranche::store

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "store/lead.h"
#include "store/store.h"

namespace tranche::server {

/// In this process's name.
Result<store::Lead> open_lead(const std::string& url);

/// One server's turn at a PostgreSQL store. It renews the lead on a thread of its own, and ends the
/// process on finding that another has taken it: what was in memory is then worth nothing.
class LeaderLease {
 public:
  static Result<std::unique_ptr<LeaderLease>> open(const std::string& url);
  LeaderLease(store::Lead lead, std::string url) : lead_(std::move(lead)), url_(std::move(url)) {}
  LeaderLease(const LeaderLease&) = delete;
  LeaderLease& operator=(const LeaderLease&) = delete;
  ~LeaderLease() { end(); }

  /// Waits for the lead. Null if `interrupt` became readable first.
  Result<std::unique_ptr<store::Store>> begin(int interrupt);
  /// Gives it up, so that another need not wait for it to run out.
  void end();

  /// Whether no other server can have the lead yet. Any thread may ask.
  [[nodiscard]] bool is_sure() const;

 private:
  void renew_until(const std::stop_token& stopped, store::Term term);

  store::Lead lead_;
  std::string url_;
  std::optional<store::Term> term_;
  /// By the machine's uptime.
  std::atomic<Duration> sure_until_;
  std::jthread renewing_;
};

}  // namespace tranche::server

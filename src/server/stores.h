#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "os/files.h"
#include "store/lead.h"
#include "store/store.h"

namespace tranche::server {

/// The flag's, or else that of TRANCHE_DATABASE, where a password is not shown by `ps`.
std::optional<std::string> database_url(const std::optional<std::string>& flag);

/// Creates it if it is missing, unless it has been moved.
Result<std::unique_ptr<store::Store>> open_own_store(const os::Path& folder);

/// Returns how many rows it moved. The SQLite file is kept under another name.
Result<std::int64_t> move_store(const os::Path& folder, const std::string& url);

/// Whether no server with another state folder served that store before. The first is recorded.
Result<bool> is_first_to_serve(store::Store& store, const std::string& server_id);

/// One server's turn at a PostgreSQL store. It renews the lead on a thread of its own, and ends the
/// process on finding that another has taken it: what was in memory is then worth nothing.
class Tenure {
 public:
  static Result<std::unique_ptr<Tenure>> open(const std::string& url);
  Tenure(store::Lead lead, std::string url) : lead_(std::move(lead)), url_(std::move(url)) {}
  Tenure(const Tenure&) = delete;
  Tenure& operator=(const Tenure&) = delete;
  ~Tenure() { end(); }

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

#pragma once

// Keeping up with a job, through restarts of the server.

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "cli/parser/session.h"

namespace tranche::cli {

bool has_finished(const Json& job);

/// What `run` and `wait` exit with for a finished job. It is 0 only if the job succeeded.
int exit_status_of(const Json& job);

/// Says on standard error why a job ended, unless its command simply exited, and gives those of its
/// alerts that are not `told` already.
void tell_how_it_ended(const Json& job, const std::set<std::string>& told = {});

/// An array's tasks, or else the job alone.
Ids tasks_of(const Json& job);

class Follower {
 public:
  /// Its waits return nothing when `interrupt` becomes readable.
  Follower(Session& session, std::string id, int interrupt = -1)
      : session_(&session), id_(std::move(id)), interrupt_(interrupt) {}

  /// The job once it has "started", "released" what that `attempt` held, or "finished".
  Result<std::optional<Json>> until(const std::string& event, int attempt = 0);
  /// The job once it is neither pausing nor resuming, nor having room cleared for that.
  Result<Json> settled();

  /// Leaves the other attempts out of the log.
  void read_only(std::string attempt) { log_query_["attempt"] = std::move(attempt); }
  /// And the other parts.
  void read_only_part(std::string rank) { log_query_["node"] = std::move(rank); }

  /// Where in the log it reads on from. While a sink is called, that is past the bytes that it has.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  void skip_to(std::uint64_t offset) { offset_ = offset; }

  /// Returns false, with `errno` set, if it cannot take the bytes.
  using Sink = std::function<bool(std::string_view)>;

  /// Passes on what is new in the log. False if it was interrupted. It waits up to `limits` for a
  /// node that does not give the log.
  Result<bool> copy_log(const Sink& write, Duration limits = {});

  /// Does so until the job has finished, and returns it.
  Result<std::optional<Json>> copy_log_to_the_end(const Sink& write);

 private:
  Result<std::optional<http::Response>> get(const char* part,
                                            std::map<std::string, std::string> query,
                                            Duration limits = {});
  /// Waiting will not end that, so it is said once each time.
  void tell_of_suspension(const Json& job);

  Session* session_;
  std::string id_;
  int interrupt_;
  std::uint64_t offset_ = 0;
  std::string edition_;
  Fields log_query_;
  bool was_suspended_ = false;
};

}  // namespace tranche::cli

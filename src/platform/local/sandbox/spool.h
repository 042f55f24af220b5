#pragma once

#include <set>
#include <string>

#include "launch/log_file.h"
#include "model/jobs/job.h"
#include "os/files.h"

namespace tranche::local {

/// The files that belong to a job's user: its context and its log. They are in folders that only
/// the server can change, so no user can put a link in their place. Safe to use from any thread.
class Spool {
 public:
  static Result<Spool> open(const os::Path& state_folder, Bytes log_size);

  /// Makes an empty context that only `owner` can open, and returns its id. The server never reads
  /// what they write in it.
  [[nodiscard]] Result<std::string> stage_context(const UnixIdentity& owner) const;
  /// The same, with what a caller on another machine has sent in it.
  [[nodiscard]] Result<std::string> save_context(std::uint32_t owner, std::string_view bytes) const;
  [[nodiscard]] os::Path context_path(const std::string& id) const;
  /// False for any text that is not the id of one of that user's contexts.
  [[nodiscard]] bool owns_context(std::uint32_t uid, const std::string& id) const;
  [[nodiscard]] bool is_context_locked(const std::string& id) const;
  void discard_context(const std::string& id) const;
  /// Discards those that are not `in_use`, unless their caller is still there or has yet to write.
  void sweep_contexts(const std::set<std::string_view>& in_use) const;

  [[nodiscard]] Result<os::Path> make_log(const Job& job, const UnixIdentity& writer) const;
  /// Of one attempt, or else of all of them, one after another. Empty for a job that has not
  /// started.
  [[nodiscard]] launch::LogPart read_log(const Job& job, std::optional<int> attempt,
                                         std::uint64_t offset, std::size_t most) const;

  /// The last few lines of its present attempt's.
  [[nodiscard]] std::string end_of_log(const Job& job) const;

 private:
  os::Path contexts_;
  os::Path logs_;
  Bytes log_size_;
};

}  // namespace tranche::local

#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "launch/log_file.h"
#include "os/files.h"
#include "platform/kube/mirror/cluster_cache.h"
#include "platform/kube/pods/merged_log.h"

namespace tranche::kube {

/// The logs of Tranche's own pods. A kubelet gives only the file that it has not yet rotated, so
/// each is followed from its start, on a thread of its own, into a file like a sandbox's. Any
/// thread may use it. It must last as long as the process.
class PodLogs {
 public:
  /// Of the cache it reads only the settings.
  PodLogs(const ClusterCache& cache, os::Path folder, Bytes log_size)
      : cache_(&cache), folder_(std::move(folder)), log_size_(log_size) {}

  /// Follows the attempts that run, and reads the others to their ends. It does not wait.
  void keep_up_with(const State& state);

  /// As `Spool::read_log`. If `is_merged`, `job` is a first part, and stands for all.
  Result<launch::LogPart> read(const Job& job, std::optional<int> attempt, std::uint64_t offset,
                               std::size_t most, bool is_merged = false);

 private:
  class Follower;

  /// Null if that attempt's log is all here.
  std::shared_ptr<Follower> follower_of(const Job& job, int attempt);
  /// Returns once the file has all that its pod has written so far.
  Result<> catch_up(const Job& job, int attempt, bool is_merged);
  [[nodiscard]] os::Path merged_file(const Job& part, int attempt) const;
  /// Call it with the mutex held.
  std::shared_ptr<MergedLog> merged_log_of(const Job& part, int attempt);

  const ClusterCache* cache_;
  os::Path folder_;
  Bytes log_size_;
  std::mutex mutex_;
  std::map<std::pair<JobId, int>, std::shared_ptr<Follower>> followers_;
  std::map<os::Path, std::weak_ptr<MergedLog>> merged_logs_;
};

}  // namespace tranche::kube

#include "runtime/old_logs.h"

#include <sys/stat.h>

#include <algorithm>

namespace tranche::runtime {

void delete_old_logs(const os::Path& state_folder, const LogRetention& retention,
                     const std::set<JobId>& unfinished, JobId last, Time now) {
  struct Log {
    Time changed_at;
    Bytes size;
    os::Path path;
  };
  std::vector<Log> finished;
  Bytes total;
  for (const auto& name : os::names_in(state_folder / "logs")) {
    const auto path = state_folder / "logs" / name;
    const auto job = parse_job_id(path.stem().native());
    struct stat status{};
    if (!job || lstat(path.c_str(), &status) != 0) continue;
    if (unfinished.contains(*job) || *job > last) continue;
    // Its owner can set its other times.
    const Log log{
        Time(std::chrono::seconds(status.st_ctime)), {status.st_blocks * S_BLKSIZE}, path};
    finished.push_back(log);
    total += log.size;
  }
  std::ranges::sort(finished, {}, &Log::changed_at);
  for (const auto& log : finished) {
    if (total <= retention.size && now - log.changed_at < retention.time) return;
    os::remove_tree(log.path);
    total -= log.size;
  }
}

}  // namespace tranche::runtime

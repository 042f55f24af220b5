#include "launch/old_logs.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

namespace tranche::launch {

void delete_old_logs(const os::Path& state_folder, const LogRetention& retention,
                     const LiveJobs& live, Time now) {
  struct Log {
    Time changed_at;
    Bytes size;
    os::Path path;
  };
  struct Pile {
    /// From the newest.
    std::vector<Log> logs;
    Bytes size;
  };
  std::map<uid_t, Pile> by_user;
  Bytes total;
  for (const auto& name : os::names_in(state_folder / "logs")) {
    const auto path = state_folder / "logs" / name;
    const auto job = parse_job_id(path.stem().native());
    struct stat status{};
    if (!job || lstat(path.c_str(), &status) != 0) continue;
    if (live.unfinished.contains(*job) || *job > live.last) continue;
    // Its owner can set its other times.
    const Log log{
        Time(std::chrono::seconds(status.st_ctime)), {status.st_blocks * S_BLKSIZE}, path};
    if (now - log.changed_at >= retention.time) {
      os::remove_tree(path);
      continue;
    }
    auto& pile = by_user[status.st_uid];
    pile.logs.push_back(log);
    pile.size += log.size;
    total += log.size;
  }
  for (auto& [user, pile] : by_user) std::ranges::sort(pile.logs, std::greater(), &Log::changed_at);
  std::error_code unknown;
  const auto most = std::min(
      retention.size, Bytes{static_cast<std::int64_t>(space(state_folder, unknown).capacity / 4)});
  while (total > most) {
    auto& pile = std::ranges::max_element(by_user, {}, [](const auto& entry) {
                   return entry.second.size;
                 })->second;
    os::remove_tree(pile.logs.back().path);
    pile.size -= pile.logs.back().size;
    total -= pile.logs.back().size;
    pile.logs.pop_back();
  }
}

}  // namespace tranche::launch

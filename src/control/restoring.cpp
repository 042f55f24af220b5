#include "control/restoring.h"

#include <algorithm>

namespace tranche::control {
namespace {

constexpr const char* another_boot = "before a restore";
constexpr const char* job_was_unfinished =
    "the server was restored from a backup, in which it had not finished.\nRun it again if need "
    "be.";
constexpr const char* chore_was_unfinished =
    "work on its disk was under way at the backup that was restored.\nAsk for it again if need be.";
constexpr const char* disks_are_missing =
    "the server was restored from a backup, and its disks were not there.\nAsk an administrator to "
    "put them back. Until then, starting it gives it empty ones.";

Job restored(Job job, const std::set<std::string>& without_disks, Time now) {
  if (job.attempt) job.attempt->boot_id = another_boot;
  if (job.claim && !without_disks.contains(std::string(job.instance()))) return job;
  const auto* message = job.claim ? disks_are_missing : job_was_unfinished;
  if (job.attempt || job.claim) job.stop = {EndReason::lost, message, now};
  if (!job.attempt) job.outcome = {EndReason::lost, message, std::nullopt, now};
  return job;
}

Instance restored(Instance instance, const std::set<std::string>& without_disks) {
  // Done again, it could undo all the work on that disk since.
  if (instance.chore && instance.chore->kind != Chore::Kind::erase) {
    instance.chore.reset();
    instance.trouble = {Code::unavailable, chore_was_unfinished};
  }
  if (!without_disks.contains(instance.id)) return instance;
  instance.trouble = {Code::unavailable, disks_are_missing};
  instance.sequel = Sequel::stop;
  instance.next_size.reset();
  if (!instance.run) instance.state = InstanceState::stopped;
  return instance;
}

}  // namespace

std::set<std::string> without_their_disks(const State& state,
                                          const std::vector<std::string>& folders) {
  std::set<std::string> ids;
  for (const auto& [id, instance] : state.instances) {
    if (instance.has_disks() && instance.last_run && !instance.is_deleted() &&
        std::ranges::count(folders, id) == 0)
      ids.insert(id);
  }
  return ids;
}

std::vector<Change> changes_at_a_restore(const State& state,
                                         const std::set<std::string>& without_disks, Time now) {
  std::vector<Change> changes;
  changes.reserve(state.jobs.size() + state.tabs.size() + state.instances.size());
  for (const auto& [id, job] : state.jobs) changes.emplace_back(restored(job, without_disks, now));
  for (auto [holder, tab] : state.tabs) {
    tab.boot_id = another_boot;
    changes.emplace_back(std::move(tab));
  }
  for (const auto& [id, instance] : state.instances)
    changes.emplace_back(restored(instance, without_disks));
  return changes;
}

}  // namespace tranche::control

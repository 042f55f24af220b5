#include "control/fleet/restoring.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/instances/instance_lookup.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr const char* another_boot = "before a restore";
constexpr const char* job_was_unfinished =
    "the server was restored from a backup, in which it had not finished.\nRun it again if need "
    "be.";
constexpr const char* disk_task_was_unfinished =
    "work on its disk was under way at the backup that was restored.\nAsk for it again if need be.";
constexpr const char* disks_are_missing =
    "the server was restored from a backup, and its disks were not there.";
constexpr const char* unchecked_key = "local_disks_are_unchecked";

std::string key_of_withheld(const std::string& disk) {
  return "withheld " + disk;
}

bool is_set(const std::string& key, const State& state) {
  const auto found = state.settings.find(key);
  return found != state.settings.end() && found->second == "true";
}

Job restored(Job job, const std::set<std::string>& without_disks, Time now) {
  if (job.status.attempt) job.status.attempt->boot_id = another_boot;
  if (job.is_instance_run() && !without_disks.contains(std::string(job.instance()))) return job;
  const auto* message = job.is_instance_run() ? disks_are_missing : job_was_unfinished;
  if (job.status.attempt || job.is_instance_run())
    job.status.stop = {EndReason::lost, message, now};
  if (!job.status.attempt) job.status.outcome = {EndReason::lost, message, std::nullopt, now};
  return job;
}

Instance restored(Instance instance, const std::set<std::string>& without_disks) {
  // Done again, it could undo all the work on that disk since.
  if (instance.disk_task && instance.disk_task->kind != DiskTask::Kind::erase) {
    instance.disk_task.reset();
    instance.trouble = {Code::unavailable, disk_task_was_unfinished};
  }
  if (!without_disks.contains(instance.id)) return instance;
  instance.lacks_disks = true;
  instance.trouble = check_has_its_disks(instance).error();
  instance.next_action = NextAction::stop;
  instance.next_size.reset();
  if (!instance.run) instance.state = InstanceState::stopped;
  return instance;
}

}  // namespace

std::vector<Change> changes_at_a_restore(const State& state,
                                         const std::set<std::string>& without_disks, Time now) {
  std::vector<Change> changes;
  changes.reserve(state.jobs.size() + state.open_charges.size() + state.instances.size());
  for (const auto& [id, job] : state.jobs) changes.emplace_back(restored(job, without_disks, now));
  for (auto [holder, open_charge] : state.open_charges) {
    open_charge.boot_id = another_boot;
    changes.emplace_back(std::move(open_charge));
  }
  for (const auto& [id, instance] : state.instances)
    changes.emplace_back(restored(instance, without_disks));
  changes.emplace_back(Setting{unchecked_key, "true"});
  return changes;
}

std::vector<Change> revocations_but_for(const std::set<std::string>& live, const State& state) {
  std::vector<Change> changes;
  const auto revoke = [&]<typename Revoked>(const auto& all, const Revoked& /*kind*/) {
    for (const auto& [id, each] : all) {
      if (!live.contains(id)) changes.emplace_back(Revoked{id});
    }
  };
  revoke(state.tokens, RevokedToken{});
  revoke(state.access_keys, RevokedKey{});
  revoke(state.sessions, EndedSession{});
  revoke(state.logins, DeletedLogin{});
  return changes;
}

std::vector<Change> withhold_local_disks(const std::vector<std::string>& written,
                                         const State& state) {
  std::vector<Change> changes{Setting{unchecked_key, ""}};
  for (const auto& disk : written) {
    const auto has_it = [&](const auto& entry) {
      const Instance& instance = entry.second;
      return !instance.lacks_disks && !instance.is_deleted() &&
             std::ranges::count(instance.container.local_disks, disk) > 0;
    };
    if (std::ranges::none_of(state.instances, has_it))
      changes.emplace_back(Setting{key_of_withheld(disk), "true"});
  }
  return changes;
}

bool has_local_disks_to_check(const State& state) {
  return is_set(unchecked_key, state);
}

bool is_withheld(const std::string& disk, const State& state) {
  return is_set(key_of_withheld(disk), state);
}

Result<Setting> release_local_disk(const Caller& caller, const std::string& disk,
                                   const State& state) {
  TRY(check_administrator(caller, "release a local disk"));
  if (is_withheld(disk, state)) return Setting{key_of_withheld(disk), ""};
  return fail(
      Code::not_found,
      "\"{}\" is no local disk that a restore has withheld.\nSee those that are: tranche doctor",
      printable(disk));
}

}  // namespace tranche::control

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/result.h"
#include "model/instances/size.h"
#include "model/jobs/job.h"

namespace tranche {

using Tags = std::map<std::string, std::string>;

enum class GpuState : std::uint8_t { allocated, attaching, attached, detaching };

inline constexpr Names<GpuState, 4> gpu_state_names{{
    {GpuState::allocated, "allocated"},
    {GpuState::attaching, "attaching"},
    {GpuState::attached, "attached"},
    {GpuState::detaching, "detaching"},
}};

/// A project's claim on one slice.
///
/// While it is unused it has no place of its own. The scheduler only keeps it true that all such
/// claims could be placed at once, if every preemptible job left.
struct FlexibleGpu {
  /// "fgpu-" and eight hexadecimal digits.
  std::string id;
  std::string project;
  /// Whose limit it counts against while it is unused.
  std::string user;
  UnixIdentity identity;

  std::string model;
  /// The model as an Outscale client wrote it. Empty if none did.
  std::string ordered_as;
  SliceKind kind = SliceKind::whole;
  Bytes memory;
  /// Of a partition, or the type of a vGPU.
  std::optional<std::string> profile;
  MilliGpus counts;
  GpuLimits limits;
  std::string generation;
  std::string zone;

  GpuState state = GpuState::allocated;
  /// Empty while it is `allocated`.
  std::string instance;
  /// The card that its instance's run has for it. Empty while it is unused.
  std::string card;
  bool delete_with_instance = false;
  Tags tags;
  Time created_at;

  [[nodiscard]] bool is_unused() const { return card.empty(); }
  /// Whether its instance has it once that has next stopped.
  [[nodiscard]] bool is_staying() const {
    return state == GpuState::attaching || state == GpuState::attached;
  }
  /// What a job would ask, that could not be preempted, for `count` such slices.
  [[nodiscard]] Request request(int count) const;
  /// A job that counts against the same limits.
  [[nodiscard]] Job as_job() const;
};

enum class InstanceState : std::uint8_t { pending, running, stopping, stopped, terminated };

inline constexpr Names<InstanceState, 5> instance_state_names{{
    {InstanceState::pending, "pending"},
    {InstanceState::running, "running"},
    {InstanceState::stopping, "stopping"},
    {InstanceState::stopped, "stopped"},
    {InstanceState::terminated, "terminated"},
}};

/// What follows the end of an instance's run. A `restart` passes through `stopped`, and a `reboot`
/// does not.
enum class NextAction : std::uint8_t { stop, restart, reboot, terminate };

inline constexpr Names<NextAction, 4> next_action_names{{
    {NextAction::stop, "stop"},
    {NextAction::restart, "restart"},
    {NextAction::reboot, "reboot"},
    {NextAction::terminate, "terminate"},
}};

/// Slow work on the disks of an instance that does not run. It is committed before it is begun, and
/// is safe to do again.
struct DiskTask {
  enum class Kind : std::uint8_t { grow, save, restore, discard, erase };

  Kind kind = Kind::erase;
  /// The snapshot that is saved, restored or discarded.
  std::string snapshot;
  /// What the disk's size will be.
  Bytes disk;
  /// Set after a failure.
  Time not_before;
};

inline constexpr Names<DiskTask::Kind, 5> disk_task_names{{
    {DiskTask::Kind::grow, "grow"},
    {DiskTask::Kind::save, "save"},
    {DiskTask::Kind::restore, "restore"},
    {DiskTask::Kind::discard, "discard"},
    {DiskTask::Kind::erase, "erase"},
}};

struct DiskSnapshot {
  Bytes disk;
  Time created_at;
};

/// What only Outscale's API sets and shows.
struct VmOptions {
  std::string performance = "high";
  /// What its StopVms does, and what follows when a VM's guest powers itself off.
  NextAction on_stop = NextAction::stop;
  /// With a hash of the request that it came in.
  std::string client_token;
  std::string request_hash;
  std::string reservation;
  int launch_number = 0;
  /// Present if its guest's powering off leads to something other than `on_stop`.
  std::optional<NextAction> on_power_off;
  /// The name of the one that its SSH key came from. May be empty.
  std::string key_pair;
};

/// A workspace that lasts. Each time it runs is a job, which holds its CPUs, memory and slices.
struct Instance {
  /// "i-" and eight hexadecimal digits.
  std::string id;
  std::string name;
  std::string project;
  std::string user;
  /// Its owner's, or for one with no account here, the first of their own ids.
  UnixIdentity identity;
  std::string home;
  /// Run at each start. May be empty.
  std::vector<std::string> command;
  Size size;
  std::string zone;
  bool dedicated = false;
  ContainerSpec container;

  InstanceState state = InstanceState::stopped;
  /// Absent while it is stopped, and while one that is `pending` waits to be placed again.
  std::optional<JobId> run;
  std::optional<JobId> last_run;
  NextAction next_action = NextAction::stop;
  /// The size that it takes once it has stopped.
  std::optional<Size> next_size;
  std::optional<DiskTask> disk_task;
  /// Why the last thing that was asked of it did not happen, or why it stopped by itself.
  std::optional<Error> trouble;

  std::map<std::string, DiskSnapshot> snapshots;
  /// A restore did not find them. It stays stopped until they are back, or have been given up.
  bool lacks_disks = false;
  bool is_protected = false;
  /// Whether it lets go of its GPUs once it has stopped, or has done so. Its next start gets those
  /// of its size again.
  bool gives_up_gpus = false;
  Tags tags;
  VmOptions vm;
  Time created_at;
  Time changed_at;
  /// Names the file with the environment that a sandbox was made in. May be empty.
  std::string context;
  /// What its project's `max_instance_time` counts from, through any reboot or resize.
  std::optional<Time> gpus_since;

  [[nodiscard]] bool has_image() const { return container.image.has_value(); }
  [[nodiscard]] bool has_disks() const { return has_image() || !container.local_disks.empty(); }
  [[nodiscard]] bool is_vm() const { return container.guest() != nullptr; }
  [[nodiscard]] const char* runtime() const {
    if (is_vm()) return "vm";
    return has_image() ? "container" : "sandbox";
  }
  /// Terminated, or on its way there.
  [[nodiscard]] bool is_deleted() const { return next_action == NextAction::terminate; }
  /// Whether all that was asked of it has happened, or has failed.
  [[nodiscard]] bool is_settled() const {
    return state != InstanceState::pending && state != InstanceState::stopping && !disk_task;
  }
};

}  // namespace tranche

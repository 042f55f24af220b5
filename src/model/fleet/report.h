#pragma once

// What the server and a cluster's node tell each other, through the node's Lease and through
// volumes, and what the node notes down for itself.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/fleet/contender.h"
#include "model/fleet/sample.h"
#include "model/jobs/job.h"

namespace tranche {

/// The slices that one pod gets through its ResourceClaim.
struct ClaimOrder {
  std::string space;
  std::string pod;
  std::string claim;
  std::vector<Slice> slices;
  /// The node learns it when it prepares the claim.
  std::string pod_uid;
  /// Whether that pod is paused, so that its cards are for others meanwhile.
  bool is_paused = false;
};

/// A container that its node is to pause, to resume, or to hold to its part of a card's time.
struct FreezeOrder {
  std::string pod_uid;
  /// The runtime's id for it. Empty while it has none.
  std::string container;
  /// Present from when a pause is begun until it runs again.
  std::optional<Attempt> pausing;
  /// Whether it is to be thawed, with no GPU, so that it can end.
  bool is_ending = false;
  /// Those at which a connection wakes it.
  std::vector<PublishedPort> ports;
};

/// How far a node has come with a pause.
struct PauseReport {
  /// The step that is over, as in `Attempt::pause_steps`.
  int step = 0;
  PauseEnd end;
  /// Of host memory, with its cards' copied there.
  Bytes memory;
  bool has_visitor = false;
};

inline constexpr Names<PauseEnd::Kind, 3> pause_end_names{{
    {PauseEnd::Kind::done, "done"},
    {PauseEnd::Kind::undone, "undone"},
    {PauseEnd::Kind::stuck, "stuck"},
}};

/// What a node is to do. With no cards, it is in no pool, and leaves its cards as they are.
struct Orders {
  /// As `Accelerator::layout`.
  std::string layout;
  /// The UUIDs of those that its pool has taken, and of those of them that take no new work.
  std::vector<std::string> cards;
  std::vector<std::string> closed;
  /// By attempt. Their cards are taken from the device plugin.
  std::map<std::string, ClaimOrder> claims;
  /// By instance, for those that are being deleted: the local disks to erase.
  std::map<std::string, std::vector<std::string>> erasures;
  /// By attempt.
  std::map<std::string, FreezeOrder> freezes;
  /// By card's UUID: the shares to hold to their time. Each is among `freezes`.
  std::map<std::string, std::vector<Contender>> paced;
  /// As gpus.pause_timeout.
  Duration pause_timeout{};
};

/// What a pod of Tranche's own asks its node for, as a volume of Tranche's CSI driver.
struct VolumeOrder {
  enum class Kind : std::uint8_t {
    /// The folder at `path`, opened as `user`.
    folder,
    /// The local disk at `path`, which is formatted for `user` when `instance` first has it.
    local_disk,
    /// What `attempt` has left.
    kept_files,
    /// The socket at which `init` asks for the pod's `limits` to be set, and for the files of
    /// `attempt` to be kept, which count for `project`. Either may be blank.
    socket
  };

  Kind kind = Kind::folder;
  std::string path;
  UnixIdentity user;
  std::string instance;
  std::string attempt;
  std::string project;
  NetworkLimits limits;
  /// The node learns it when it mounts the volume.
  std::string pod_uid;
};

inline constexpr Names<VolumeOrder::Kind, 4> volume_kind_names{{
    {VolumeOrder::Kind::folder, "folder"},
    {VolumeOrder::Kind::local_disk, "local-disk"},
    {VolumeOrder::Kind::kept_files, "kept-files"},
    {VolumeOrder::Kind::socket, "socket"},
}};

/// What a node knows of a container job's own files.
struct KeptRecord {
  std::string project;
  std::string pod_uid;
  std::string working_folder;
  /// Of its container's first process, while that may run. Then 0.
  int pid = 0;
  /// Where they are on the node: in the runtime's writable layer, until they have been taken.
  std::string path;
  Bytes size;
  Time ended_at;
};

struct CardReport {
  Card card;
  bool in_mig_mode = false;
  /// What its `mig` is made of. Empty unless it is ready to be cut.
  std::vector<MigProfile> profiles;
  int compute_units = 1;
  int memory_units = 1;
  /// It has no geometry, Xids or vitals. A process's `attempt` is the UID of its pod.
  CardSample sample;
  /// As in `CardCondition`, of processes that are in no pod.
  Bytes outside;
  Slots outside_slots = 0;
  /// The pods that a device plugin has given it to, as NAMESPACE/NAME. Each is under the start of
  /// its partition, or under `all_of_a_card`.
  std::map<std::string, std::string> holders;
  /// The Xid that has it out of service, or 0.
  int xid = 0;
};

inline constexpr const char* all_of_a_card = "whole";

struct Report {
  /// How often it is renewed.
  Duration every{};
  std::string driver_version;
  std::string cuda_version;
  bool simulated = false;
  bool may_change_mig_mode = false;
  /// Whether the operator says that containerd 1.7 has CDI turned on.
  bool reads_cdi = false;
  /// Why it serves nothing.
  std::optional<std::string> obstacle;
  /// The layout that all its pool's cards have reached. Empty if they have not.
  std::string layout;
  /// What its device plugin offers, and how many of those are open to new pods.
  int devices = 0;
  int open_devices = 0;
  std::vector<CardReport> cards;
  /// The attempts whose claims can be served now, or that have not been given up yet.
  std::vector<std::string> ready;
  /// By pod's UID: why its processes were ended lately.
  std::map<std::string, std::string> overuses;
  /// By pod's UID, for those that run and those that ended lately.
  std::map<std::string, ResourceUsage> usage;
  /// The UIDs of the latter.
  std::vector<std::string> ended;

  std::vector<LocalDisk> local_disks;
  /// The instances whose local disks have been erased, of those in its orders.
  std::vector<std::string> erased;
  /// By attempt, for the container jobs that ended last: the working folder if their files are
  /// kept, and otherwise nothing.
  std::map<std::string, std::string> kept_folders;
  /// By project: what all those files take.
  std::map<std::string, Bytes> kept_bytes;
  /// By attempt.
  std::map<std::string, PauseReport> pauses;
};

}  // namespace tranche

#pragma once

// What Tranche keeps of each kind of object. A cluster's pods would not fit in memory whole.

#include <array>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/fleet/report.h"
#include "model/jobs/job.h"
#include "platform/kube/client/values.h"
#include "platform/kube/mirror/gpu_request.h"
#include "scheduler/capacity/room.h"

namespace tranche::kube {

std::string name_in(const Json& object);

struct SpaceFacts {
  std::string project;

  static std::string key_of(const Json& object) { return name_in(object); }
  static SpaceFacts of(const Json& object);
};

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
};

struct NodeFacts {
  std::string name;
  Time created_at;
  Labels labels;
  /// The keys of those that Tranche added.
  std::vector<std::string> own_labels;
  /// Those that keep pods away, less the ones that `closed` stands for.
  std::vector<Taint> taints;
  /// Why Kubernetes gives it no pod.
  std::optional<std::string> closed;
  /// Whether its kubelet has been silent for so long that Kubernetes has given it up.
  bool is_unreachable = false;
  Host allocatable;
  /// What its device plugins offer, by resource.
  std::map<std::string, int> devices;
  int gpus = 0;
  /// Such as "containerd://1.7.24".
  std::string runtime;
  std::string version;

  [[nodiscard]] bool is_managed() const;
  /// `is_turned_on` is for containerd 1.7, in which it is a setting.
  [[nodiscard]] bool reads_cdi(bool is_turned_on) const;

  static std::string key_of(const Json& object) { return name_in(object); }
  static NodeFacts of(const Json& object);
};

struct LeaseFacts {
  /// Null until the node has written one that can be read.
  std::shared_ptr<const Report> report;
  /// By card.
  std::vector<std::shared_ptr<const MigGeometry>> geometries;
  /// By the node's clock.
  Time renewed_at;
  /// As a document.
  std::string orders;
  /// Orders are written only over this one, so that older ones never follow newer.
  std::string version;

  static std::string key_of(const Json& object) { return name_in(object); }
  static LeaseFacts of(const Json& object);
};

/// Its name is empty if the pod is in none.
Result<Gang> gang_in(const Json& pod);

/// The probes whose failure kills a container, and a number of failures that is never reached.
inline constexpr std::array fatal_probes{"livenessProbe", "startupProbe"};
inline constexpr int endless_failures = std::numeric_limits<std::int32_t>::max();

/// Only a pod that asks for GPUs has these.
struct Demand {
  GpuRequest ask;
  std::string image;
  /// Whether its kubelet would kill that container for not answering while it was paused.
  bool has_fatal_probe = false;
  bool is_preemptible = false;
  Gang gang;
  Duration grace{};
  /// These two are JSON, and are kept only until it is bound.
  std::string constraints;
  std::string preferences;
  /// `NodeConstraints::name_of` those constraints.
  std::string constraints_name;
};

/// How a pod ended.
struct Ending {
  std::optional<int> exit_code;
  std::optional<Time> at;
  /// Kubernetes' own, such as "OOMKilled", and its words for it.
  std::string reason;
  std::string message;
};

struct PodFacts {
  std::string space;
  std::string name;
  std::string uid;
  Time created_at;
  /// Empty until it is bound.
  std::string node;
  Host host;
  /// Whether it has Tranche's gate, and whether it has another's.
  bool is_gated = false;
  bool has_other_gates = false;
  bool is_running = false;
  bool is_deleted = false;
  bool has_deadline = false;
  bool is_leader = false;
  /// Of Tranche's ResourceClaim. May be empty.
  std::string claim;
  /// Of a pod that Tranche made.
  std::string attempt;
  /// Of a part: its own address, and all the parts' once it has been given those.
  std::string address;
  std::string hosts;
  /// The runtime's id for the container that has the claim or the command, while that runs.
  std::string container;
  /// Whether Tranche's command in it has ended, and only an injected sidecar keeps it running.
  bool has_only_sidecars = false;
  /// Why its image has not been pulled, if that may pass. May be empty.
  std::string pull_trouble;
  /// Why it has no node, or why its container cannot be made. May be empty.
  std::string hindrance;
  /// Kubernetes' words, if its kubelet refused it or was cut off while starting it. May be empty.
  std::string false_start;
  std::shared_ptr<const Demand> demand;
  /// Present once it has succeeded or failed.
  std::shared_ptr<const Ending> ending;

  [[nodiscard]] std::string full_name() const { return space + '/' + name; }

  static std::string key_of(const Json& object) { return text_of(at(object, "metadata", "uid")); }
  static PodFacts of(const Json& object);
};

}  // namespace tranche::kube

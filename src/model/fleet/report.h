#pragma once

// What the server and a cluster's node tell each other, through the node's Lease.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/fleet/sample.h"
#include "model/jobs/resource_usage.h"

namespace tranche {

/// The slices that one pod gets through its ResourceClaim.
struct ClaimOrder {
  std::string space;
  std::string pod;
  std::string claim;
  std::vector<Slice> slices;
  /// The node learns it when it prepares the claim.
  std::string pod_uid;
};

/// What a node is to do. With no cards, it is in no pool, and leaves its cards as they are.
struct Orders {
  /// As `Accelerator::layout`.
  std::string layout;
  /// The UUIDs of those that its pool has taken, and of those of them that take no new work.
  std::vector<std::string> cards;
  std::vector<std::string> closed;
  /// By attempt. Their cards are taken from the device plugin.
  std::map<std::string, ClaimOrder> claims;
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
};

}  // namespace tranche

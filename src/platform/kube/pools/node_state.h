#pragma once

// What a node does with its cards, given its orders. The rule that all this keeps is that a card
// serves the device plugin or claims, and never both.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/fleet/report.h"

namespace tranche::kube {

/// A container that a device plugin has given a device.
struct Holder {
  std::string space;
  std::string pod;
  std::string container;
};

/// A whole card, or a partition of a fixed layout.
struct Device {
  /// As GKE has them: "nvidia0", "nvidia0/gi3". The last number is the partition's start.
  std::string id;
  std::size_t card = 0;
  std::optional<Partition> partition;
  bool is_open = true;

  friend bool operator==(const Device&, const Device&) = default;
};

/// All that a node knows.
struct NodeState {
  Node node;
  /// Absent until they have been read.
  std::optional<Orders> orders;
  /// Each has one for each card. A process's `attempt` is its pod's UID.
  Sample sample;
  std::vector<bool> in_mig_mode;
  /// By device id. Absent until the kubelet has answered.
  std::optional<std::map<std::string, Holder>> holders;
  /// The devices that the plugin has chosen or allocated for a pod, too lately for the kubelet to
  /// list them. They stay open whatever claims are ordered, and those claims wait: a claim can be
  /// moved to another card, but a pod whose allocation is refused has failed for good.
  std::set<std::string> being_allocated;
  /// By attempt: the claims that the kubelet has had prepared, and has not given up.
  std::map<std::string, ClaimOrder> prepared;
  bool may_change_mig_mode = false;
  /// Why it serves nothing.
  std::optional<std::string> obstacle;

  /// Each has one for each card.
  [[nodiscard]] std::vector<MigSetting> settings() const;
  [[nodiscard]] std::vector<CardTenants> tenants() const;

  /// Whether all the pool's cards have the layout of the orders.
  [[nodiscard]] bool is_set_up() const;
  /// What the device plugin offers.
  [[nodiscard]] std::vector<Device> devices() const;
  /// That attempt's order, with its partition as it has been cut, if it can be served now.
  [[nodiscard]] std::optional<ClaimOrder> servable(const std::string& attempt) const;
  /// By attempt: those, and the claims that have been prepared.
  [[nodiscard]] std::map<std::string, ClaimOrder> ready() const;
  /// Those of a card: by the start of the partition, or under `all_of_a_card`.
  [[nodiscard]] std::map<std::string, Holder> holders_of(std::size_t card) const;

  /// The best `count` of those devices, with all that are `required`.
  [[nodiscard]] std::vector<std::string> preferred(const std::vector<std::string>& available,
                                                   const std::vector<std::string>& required,
                                                   int count) const;

 private:
  [[nodiscard]] bool is_taken(std::size_t card) const;
  [[nodiscard]] bool has_layout(std::size_t card) const;
  [[nodiscard]] bool is_claimed(std::size_t card) const;
  [[nodiscard]] bool is_being_allocated(std::size_t card) const;
  [[nodiscard]] bool is_held(std::size_t card) const;
  [[nodiscard]] bool can_serve(Slice& slice) const;
};

/// The UID of the pod that a process is in, by its /proc/PID/cgroup. Empty if it is in none.
std::string pod_in_cgroups(std::string_view cgroups);

}  // namespace tranche::kube

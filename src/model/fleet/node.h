#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"
#include "model/fleet/capabilities.h"
#include "model/fleet/mig.h"

namespace tranche {

/// The path between two cards, from the fastest to the slowest.
enum class Link : std::uint8_t { self, nvlink, pcie_switch, numa_node, system };

inline constexpr Names<Link, 5> link_names{{
    {Link::self, "self"},
    {Link::nvlink, "nvlink"},
    {Link::pcie_switch, "pcie-switch"},
    {Link::numa_node, "numa-node"},
    {Link::system, "system"},
}};

struct VgpuType {
  /// "M60-1Q".
  std::string name;
  Bytes memory;
  int most_on_a_card = 1;

  friend bool operator==(const VgpuType&, const VgpuType&) = default;
};

/// How a card reaches a VM.
struct Passthrough {
  /// False for a simulated card with no device behind it.
  bool has_device = false;
  /// Cards of one group go to a VM together or not at all.
  std::optional<int> iommu_group;
  /// Why it cannot be passed through. Empty if it can.
  std::string obstacle;
  std::vector<VgpuType> vgpus;
  /// Whether its driver is the vGPU manager, which runs no programs on the host.
  bool serves_only_vgpus = false;
};

/// One physical GPU.
struct Card {
  std::string uuid;
  /// The N of /dev/nvidiaN, which is often not the card's index.
  int minor = 0;
  std::string model;
  /// What the driver calls it.
  std::string product;
  Bytes memory;
  /// `memory` less what the driver keeps for itself. Shares add up to at most this.
  Bytes usable_memory;
  std::string pci_bus_id;
  std::optional<int> numa_node;
  /// To each card of the node, by index. Empty if nothing is known of them.
  std::vector<Link> links;
  /// How it may be cut. Null unless it serves partitions, and then it serves nothing else.
  std::shared_ptr<const MigGeometry> mig;
  Passthrough passthrough;
};

/// A block device, or a file that stands in for one, which comes with a flavor.
struct LocalDisk {
  std::string path;
  Bytes size;
};

/// What a server gives VMs.
struct Hypervisor {
  bool has_kvm = false;
  /// From asking a guest to shut down until it is turned off.
  Duration shutdown_time = std::chrono::minutes(1);
  /// SR-IOV functions, by PCI address.
  std::vector<std::string> network_functions;
  /// What a guest really gets, where the node's own CPUs and memory are simulated.
  std::optional<int> most_vcpus;
  std::optional<Bytes> most_memory;
};

struct Node {
  std::string name;
  std::string zone;
  std::string generation;
  /// The CPUs and memory that jobs may have.
  MilliCpus cpus;
  Bytes memory;
  /// In the driver's order. A card's index is its place here.
  std::vector<Card> cards;
  std::string driver_version;
  std::string cuda_version;
  bool simulated = false;
  /// A server that is not root can run jobs as nobody else.
  std::optional<std::uint32_t> only_uid;
  std::vector<LocalDisk> local_disks;
  /// Where the host's ids that stand for those in containers begin.
  std::uint32_t first_container_id = 0x7000'0000;
  /// On a cluster: the `Request::constraints` that it does not meet, and `constraint_of_shares` if
  /// so.
  std::set<std::string> unmet;
  /// Whether its pool would give it back if it stayed idle.
  bool is_elastic = false;
  Capabilities capabilities;
  /// Each card's index by its UUID, where there are too many to search. May be null.
  std::shared_ptr<const std::unordered_map<std::string, std::size_t>> indexes;
  Hypervisor hypervisor;
  /// Names its rack or its fast network, which the parts of one job share. May be empty.
  std::string fabric;
  /// False if it lacks the RDMA resource that each such part gets.
  bool takes_parts = true;

  [[nodiscard]] bool can(Capability it) const { return capabilities.has(it); }
  [[nodiscard]] MilliGpus all_gpus() const { return gpus(std::ssize(cards)); }
  [[nodiscard]] std::optional<std::size_t> index_of(const std::string& uuid) const;
  /// Each model once, in the order of the cards.
  [[nodiscard]] std::vector<std::string> models() const;
};

/// Those that every share has, besides its request's own.
inline constexpr const char* constraint_of_shares = "shares";

/// It takes any letter case. Null if there is none.
const VgpuType* vgpu_named(const std::vector<VgpuType>& types, std::string_view name);

/// The 580 of "580.178.04". 0 if it is no version.
int branch_of(std::string_view driver_version);

/// The first branch on which any job can be paused, and can resume on other cards.
inline constexpr int driver_for_pausing = 580;

/// Why the node's driver cannot move a job that has that many cards off them and back, if it
/// cannot.
std::optional<std::string> obstacle_to_checkpoints(const Node& node, std::size_t cards);

/// Whether a job with that many cards could be paused wherever on those nodes it ran.
bool is_sure_of_pausing(const Node& whole, std::size_t cards);

/// What the latest look at a card means for new work.
struct CardCondition {
  /// Why it takes no work, if it takes none.
  std::optional<std::string> fault;
  /// Memory held by anything that is not a job.
  Bytes outside;
  /// When that began, while it is recent enough to be a passing thing.
  std::optional<Time> outside_since;
  /// The partitions that outside processes are on.
  Slots outside_slots = 0;
  /// Who took it out of service, and why. Its jobs go on.
  std::optional<std::string> drained;
  /// Whether the fault is only that it waits for its tenants to end.
  bool awaits_tenants = false;

  bool operator==(const CardCondition&) const = default;
  [[nodiscard]] bool takes_work() const { return !fault && !drained; }
  void break_with(std::string cause) {
    fault = std::move(cause);
    awaits_tenants = false;
  }
};

}  // namespace tranche

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"
#include "model/jobs/job.h"

namespace tranche {

struct GpuProcess {
  int pid = 0;
  /// The driver's figure, which leaves managed memory out.
  Bytes memory;
  /// Managed memory that it has mapped, and so may have on the card. Absent if it is not known.
  std::optional<Bytes> managed;
  /// The attempt whose sandbox it is in. Empty for a process outside Tranche.
  std::string attempt;
  /// Absent, and empty, where the process is not visible from the server.
  std::optional<std::uint32_t> uid;
  std::string program;
  /// The driver's number for the partition that it is on.
  std::optional<unsigned> instance;
  /// Its part of the card's time since the last look, roughly. Absent if the driver does not say.
  std::optional<int> utilization_percent;
  /// The mean of that over the last looks. Absent until there have been enough.
  std::optional<int> mean_percent;
};

/// A partition that exists.
struct PartitionSample {
  Partition partition;
  unsigned instance = 0;
  /// The attempt that it is being kept for. Empty if it is free.
  std::string attempt;
  /// Absent where the driver does not say, as on Ampere.
  std::optional<int> utilization_percent;
};

/// An error that the driver has reported since the last look.
struct Xid {
  int code = 0;
  /// The partition that it concerns, if it concerns only one.
  std::optional<unsigned> instance;
};

/// What a card's sensors read. Each is absent where the driver does not say.
struct Vitals {
  std::optional<double> celsius;
  std::optional<double> watts;
  std::optional<double> millijoules;
  std::optional<double> sm_megahertz;
  std::optional<double> memory_megahertz;
  /// The part of the time in which the tensor cores worked, from 0 to 1.
  std::optional<double> tensor_activity;
};

/// One look at a card.
struct CardSample {
  /// Why it can take no work, if it cannot.
  std::optional<std::string> fault;
  /// Whether that is the card's own failing, and not a matter of its MIG mode.
  bool is_broken = false;
  /// Whether it only waits for its tenants to end, which go on meanwhile.
  bool awaits_tenants = false;
  Bytes used;
  std::optional<int> utilization_percent;
  std::vector<GpuProcess> processes;
  /// Whether the driver says how much of the card's time each process has.
  bool times_processes = false;
  std::vector<Xid> xids;
  /// Null unless the card is ready to be cut.
  std::shared_ptr<const MigGeometry> mig;
  std::vector<PartitionSample> partitions;
  /// Why a partition that a job waits for could not be cut.
  std::optional<std::string> cut_error;
  Vitals vitals;
  /// Means over the last looks: the card's utilisation, and by attempt that of its processes.
  std::optional<int> mean_percent;
  std::map<std::string, int> mean_by_attempt;

  void forget_utilization() {
    utilization_percent.reset();
    times_processes = false;
    mean_by_attempt.clear();
    for (auto& process : processes) process.mean_percent.reset();
    for (auto& partition : partitions) partition.utilization_percent.reset();
  }

  /// Memory in use that the driver puts down to no process: managed memory, mostly.
  [[nodiscard]] Bytes unattributed() const {
    Bytes attributed;
    for (const auto& process : processes) attributed += process.memory;
    return left_of(used, attributed);
  }
};

/// By card index.
using Sample = std::vector<CardSample>;

/// What running and paused attempts have been granted of one card: by attempt, its partition if it
/// has one. A partition that several have is listed once.
using CardTenants = std::map<std::string, std::optional<Partition>>;

}  // namespace tranche

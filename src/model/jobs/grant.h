#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"
#include "model/fleet/mig.h"

namespace tranche {

enum class SliceKind : std::uint8_t { whole, share, mig, vgpu };

inline constexpr Names<SliceKind, 4> slice_kind_names{{
    {SliceKind::whole, "whole"},
    {SliceKind::share, "share"},
    {SliceKind::mig, "mig"},
    {SliceKind::vgpu, "vgpu"},
}};

/// A MIG partition: where the scheduler put it, and then what the driver made.
struct Partition {
  std::string profile;
  int start = 0;
  Slots slots = 0;
  /// The N of each /dev/nvidia-caps/nvidia-capN that opens it. Empty until it has been cut.
  std::vector<int> capabilities;
  std::string uuid;

  [[nodiscard]] bool is_cut() const { return !capabilities.empty(); }
  friend bool operator==(const Partition&, const Partition&) = default;
};

/// What a job is given of one card.
struct Slice {
  std::string card;
  std::string model;
  SliceKind kind = SliceKind::whole;
  Bytes memory;
  /// What it counts against a quota.
  MilliGpus counts;
  std::optional<Partition> partition;
  /// The percentage of the card's time that a share asked for.
  std::optional<int> compute;
  /// Its type, if it is one.
  std::optional<std::string> vgpu;

  /// The thousandths of its card's time that it is due.
  [[nodiscard]] int time() const {
    return compute ? *compute * 10 : static_cast<int>(counts.count);
  }
};

struct Grant {
  std::vector<Slice> slices;
  MilliCpus cpus;
  Bytes memory;
  std::string node;
  /// Whether nothing else may run on that node.
  bool dedicated = false;
  /// The part of `cpus` that is only a weight, and is kept from nobody.
  MilliCpus spare_cpus;
  /// What the CPUs or the memory that it asked for count as, beyond its slices.
  MilliGpus beyond_slices;

  [[nodiscard]] MilliCpus held_cpus() const { return cpus - spare_cpus; }

  /// Its slices together, which it is metered by.
  [[nodiscard]] MilliGpus gpus() const {
    MilliGpus sum;
    for (const auto& slice : slices) sum += slice.counts;
    return sum;
  }
  /// What it counts against a quota: its dominant resource, in GPUs.
  [[nodiscard]] MilliGpus counts() const { return gpus() + beyond_slices; }
  /// Rounded up.
  [[nodiscard]] int whole_cpus() const { return static_cast<int>((cpus.count + 999) / 1000); }
  /// Null unless it is of a partition, which is then its only slice.
  [[nodiscard]] const Partition* partition() const;
  [[nodiscard]] bool awaits_cutting() const {
    return partition() != nullptr && !partition()->is_cut();
  }
};

}  // namespace tranche

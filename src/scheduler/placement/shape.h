#pragma once

#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/result.h"
#include "model/jobs/job.h"
#include "scheduler/capacity/node_index.h"

namespace tranche {

/// One way to serve a request: with slices of one kind of card, all in one node.
struct Option {
  std::size_t kind = 0;
  /// How many slices. With 0, the job only runs on a node that has such cards.
  int count = 0;
  SliceKind slice = SliceKind::whole;
  /// Of each slice: its size, what it counts against a quota, and how much of the card it uses up.
  Bytes memory;
  MilliGpus counts;
  Bytes takes;
  /// Of a partition.
  const MigProfile* profile = nullptr;
  /// `takes`, in thousandths of the card, rounded down.
  int thousandths = 0;
  /// Numbers the options from 0. Shapes that differ only in their other models share theirs.
  std::size_t id = 0;
  /// Of a share: the thousandths of the card's time that it is due, and the percentage if it asked.
  int time = 0;
  std::optional<int> compute;
  /// Of a vGPU. It `takes` the whole card, from all but vGPUs of its own size.
  const VgpuType* vgpu = nullptr;
  /// What the CPUs or the memory that are asked for count as, beyond the slices.
  MilliGpus beyond_slices;

  [[nodiscard]] MilliGpus gpus() const { return counts * count; }
  /// Against a quota: its dominant resource, in GPUs.
  [[nodiscard]] MilliGpus cost() const { return gpus() + beyond_slices; }
};

/// What a request needs of a cluster. Requests that need the same have one shape.
struct Shape {
  /// Numbers the shapes from 0.
  std::size_t id = 0;
  /// Likewise, for shapes that differ at most in CPUs and host memory.
  std::size_t cards_id = 0;
  /// Each could serve if every card were idle. From the smallest card; never empty.
  std::vector<Option> options;
  MilliGpus least_cost;
  MilliGpus least_gpus;
  /// Absent means in proportion to the slices.
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  /// It has no GPU, and needs more of any node than the half that such jobs are due. So it borrows
  /// what goes with the cards.
  bool borrows_host = false;
};

/// What a request needs, whatever its times and its priority.
inline auto needs_in(const Request& it) {
  return std::tie(it.resources.gpus, it.resources.cpus, it.resources.memory,
                  it.resources.gpu_memory, it.placement.gpu_model, it.resources.mig,
                  it.resources.gpu_compute, it.placement.constraints, it.placement.takes_any_device,
                  it.resources.vgpu, it.resources.size);
}

struct ByNeed {
  bool operator()(const Request& one, const Request& other) const {
    return needs_in(one) < needs_in(other);
  }
};

/// The hash and the equality of needs.
struct SameNeed {
  std::size_t operator()(const Request& request) const;
  bool operator()(const Request& one, const Request& other) const {
    return needs_in(one) == needs_in(other);
  }
};

/// Works out each distinct request once.
class Shapes {
 public:
  /// `cluster` must outlive it. If `shares_refused`, no option is a share.
  explicit Shapes(const NodeIndex& cluster, std::optional<Error> shares_refused = std::nullopt)
      : cluster_(&cluster), shares_refused_(std::move(shares_refused)) {}

  /// An error for a request that could never run here. The answer lasts as long as this does.
  const Result<Shape>& of(const Request& request);

  /// Whether its answers hold for those, if that cluster has not been changed since it was made.
  [[nodiscard]] bool is_for(const NodeIndex& cluster, const std::optional<Error>& refused) const;
  [[nodiscard]] std::size_t size() const { return known_.size(); }

 private:
  [[nodiscard]] Result<Shape> work_out(const Request& request);

  const NodeIndex* cluster_;
  std::optional<Error> shares_refused_;
  std::unordered_map<Request, Result<Shape>, SameNeed, SameNeed> known_;
  std::map<Request, std::size_t, ByNeed> cards_ids_;
  std::map<Request, std::map<std::size_t, std::size_t>, ByNeed> option_ids_by_kind_;
  std::size_t options_numbered_ = 0;
};

/// A share of that size, or with none a whole card. A share counts as its part of the card's
/// memory, rounded down to thousandths, and never as nothing.
Slice slice_of(const Card& card, std::optional<Bytes> share);

}  // namespace tranche

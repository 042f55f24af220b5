#pragma once

// Pods that arrive one by one, and never wait, move or leave.

#include <map>
#include <optional>
#include <vector>

#include "core/names.h"
#include "scheduler/capacity/node_index.h"
#include "simulate/openb.h"
#include "simulate/progress.h"

namespace tranche::simulate {

enum class PackPolicy : std::uint8_t { tranche, fgd, best_fit };

inline constexpr Names<PackPolicy, 3> pack_policy_names{{
    {PackPolicy::tranche, "tranche"},
    {PackPolicy::fgd, "fgd"},
    {PackPolicy::best_fit, "best-fit"},
}};

inline constexpr std::size_t most_pods = 2'000'000;

/// Shuffles the pods, and then adds copies drawn at random, or drops pods, until together they ask
/// for `percent` of `capacity`. A copy's name has a number added.
Result<std::vector<Pod>> inflated(std::vector<Pod> pods, MilliGpus capacity, int percent,
                                  std::uint64_t seed);

struct PodPlacement {
  std::size_t node = 0;
  CardSet cards = 0;
};

/// For each pod, where it went. `trace` is the list before any inflating, which only FGD is told.
std::vector<std::optional<PodPlacement>> pack(const NodeIndex& cluster,
                                              const std::vector<Pod>& pods,
                                              const std::vector<Pod>& trace, PackPolicy policy,
                                              std::uint64_t seed, const Progress& progress);

/// All in percent of the cluster's GPUs.
struct PackFigures {
  std::size_t placed = 0;
  std::size_t refused = 0;
  double arrived = 0;
  double allocation = 0;
  /// By the whole percent that had arrived: the mean allocation at those moments.
  std::map<int, double> allocation_at;
  /// Of the pods for several GPUs that arrived before 95% had.
  std::size_t large = 0;
  std::size_t large_refused = 0;
};

PackFigures figures_of(const NodeIndex& cluster, const std::vector<Pod>& pods,
                       const std::vector<std::optional<PodPlacement>>& placements);

std::string placements_csv(const NodeIndex& cluster, const std::vector<Pod>& pods,
                           const std::vector<std::optional<PodPlacement>>& placements);

}  // namespace tranche::simulate

#pragma once

#include <array>
#include <map>
#include <vector>

#include "scheduler/capacity/room.h"
#include "scheduler/placement/shape.h"

namespace tranche {

/// What past requests say about the next ones. GPUs are counted in thousandths.
struct WorkloadProfile {
  /// By the thousandths that are free on a card: how many of them are expected to stay unused.
  using Waste = std::array<float, 1001>;

  /// A common request for several cards.
  struct Large {
    int count = 0;
    Host host;
    /// By kind: whether such cards serve it.
    std::vector<bool> kinds;
    /// Its size, times its part of all that such requests ask for. More if few nodes could hold it.
    double weight = 0;
  };

  /// Kinds of card that some requests are held to, and those requests' part of the demand.
  struct KindSet {
    std::vector<std::size_t> kinds;
    double demand = 0;
  };

  /// By kind. Empty while nothing is known.
  std::vector<Waste> waste;
  /// How many thousandths of a GPU one thousandth of a CPU can serve, and one byte. 0 if no request
  /// names any.
  double gpus_per_cpu = 0;
  double gpus_per_byte = 0;
  /// By whole CPUs free: the part of the demand for GPUs that asks for more.
  std::vector<float> short_of_cpus;
  std::vector<Large> large;
  std::vector<KindSet> kind_sets;
  /// By node: what it is worth while all its cards are free, to a request larger than any that has
  /// come. More if few nodes are as large.
  std::vector<double> worth_when_idle;
};

/// The requests that have arrived, with the older ones fading.
class Workload {
 public:
  /// Returns whether it is time to learn again: at the 1st, 2nd, 4th… request, and then steadily.
  bool observe(const Request& request);

  [[nodiscard]] WorkloadProfile profile_for(const NodeIndex& cluster) const;

 private:
  std::map<Request, double, ByNeed> weights_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace tranche

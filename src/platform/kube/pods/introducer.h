#pragma once

#include <set>

#include "platform/kube/look.h"

namespace tranche::kube {

/// No part's command starts until it has its peers' addresses, and may reach those.
struct Introduction {
  const Job* first = nullptr;
  /// By rank.
  std::vector<const PodFacts*> pods;
  /// Their addresses, joined by commas.
  std::string hosts;
  /// Whether some of the pods have that in their annotation already.
  bool has_begun = false;

  /// Makes the network policy that lets them reach each other.
  [[nodiscard]] Call opening(const Settings& settings) const;
};

/// Present for a job's first part once all its pods have addresses, unless it is being ended.
std::optional<Introduction> introduction_of(const Job& job, const State& state,
                                            const ClusterCache& cache);

/// Tells the parts of a job each other's addresses through exec, as soon as all run. An annotation
/// does so too, whatever happens here, but a kubelet takes a second to report that a container runs
/// and another to pass the annotation on.
class Introducer {
 public:
  /// Tries once for each attempt, and does not wait.
  void keep_up_with(const State& state, const ClusterCache& cache);

 private:
  std::set<std::string> tried_;
};

}  // namespace tranche::kube

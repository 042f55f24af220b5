#pragma once

#include <set>

#include "platform/kube/look.h"

namespace tranche::kube {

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

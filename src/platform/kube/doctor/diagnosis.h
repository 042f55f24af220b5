#pragma once

#include <vector>

#include "model/fleet/check.h"
#include "platform/kube/doctor/survey.h"

namespace tranche::kube {

struct Diagnosis {
  std::vector<Check> checks;
  /// For the chart, where this cluster needs others than its defaults.
  Json values = Json::object();
  /// Those that are labelled for Tranche or, until any is, those that seem to have NVIDIA's cards.
  std::vector<std::string> gpu_nodes;
};

/// Whether Tranche could be installed on that cluster, or works there.
Diagnosis diagnose(const Survey& survey);

}  // namespace tranche::kube

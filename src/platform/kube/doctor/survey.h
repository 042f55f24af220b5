#pragma once

#include <optional>
#include <string>

#include "core/json.h"
#include "core/result.h"

namespace tranche::kube {

/// What a cluster's administrator can see of it, as the API server has it.
struct Survey {
  /// Tranche's own, or the one that it is to have.
  std::string space;
  std::string version;
  bool has_dra = false;
  // Each of these is a list of objects.
  Json nodes;
  Json daemon_sets;
  Json storage_classes;
  Json leases;
  /// Null until Tranche is installed.
  Json server;

  bool has_space = false;
  /// Why a privileged pod would be refused in it, or in `default` until it exists.
  std::optional<std::string> refusal_of_privilege;
  /// What a GPU pod of a project's namespace would be made as. Absent if none has been labelled.
  std::optional<Result<Json>> trial_pod;
};

/// It asks kubectl, since a kubeconfig may name any cloud's program for signing in. It changes
/// nothing.
Result<Survey> survey(const std::string& kubeconfig, const std::string& space);

}  // namespace tranche::kube

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche::kube {

/// How the API server is reached. The defaults are a pod's.
struct Access {
  /// Absent means the one that a pod's environment names.
  std::optional<std::string> server;
  std::string authority_file = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt";
  std::string token_file = "/var/run/secrets/kubernetes.io/serviceaccount/token";
};

/// deploy/tranche.toml explains each.
struct Settings {
  Access access;
  /// Of Tranche's own pods and the nodes' Leases.
  std::string own_space = "tranche";
  /// Of the pods of jobs and instances.
  std::string jobs_space = "tranche-jobs";
  /// The server's own, which it labels while it leads. May be empty.
  std::string own_pod;
  /// Where the admission webhook listens.
  std::optional<std::string> webhook;

  bool automatic_pools = false;
  Duration idle_time = std::chrono::minutes(10);
  /// The operator's commands. Either may be empty.
  std::vector<std::string> provision;
  std::vector<std::string> release;

  /// For a job that names no image, with the nodes' folders that it sees.
  std::string job_image = "docker.io/library/debian:12";
  std::vector<std::string> trees;
  /// Tranche's own, from which each pod gets `init`.
  std::string init_image = "localhost/tranche:local";
  /// Of the Service for an instance's published ports.
  std::string service_type = "ClusterIP";
  std::optional<std::string> storage_class;
  /// The taints that Tranche's own pods go past, as KEY or KEY=VALUE.
  std::vector<std::string> tolerations{"nvidia.com/gpu", "sku=gpu"};
  /// The parts of a job are on nodes that agree in all these labels.
  std::vector<std::string> fabric_labels{"tranche.dev/fabric", "topology.kubernetes.io/rack"};
  /// Each such part gets `rdma_count` of this. May be empty.
  std::string rdma_resource;
  int rdma_count = 1;
  /// Whether the API server has resource.k8s.io/v1.
  bool has_dra = true;
  /// How long a finished job's pod is kept, and with it its log.
  Duration log_time = std::chrono::hours(24);
};

}  // namespace tranche::kube

#pragma once

// The objects that Tranche makes.

#include "platform/kube/mirror/cluster_cache.h"

namespace tranche::kube {

/// For a job or an instance's run that has been admitted.
Json pod_for(const Job& job, const Attempt& attempt, const ClusterCache& cache);

/// The Secret with which a node pulls the image of that job's attempt.
Json pull_secret_for(const Job& job, const RegistryLogin& login);

/// A container instance's disk.
Json volume_claim_for(const std::string& project, const ContainerSpec& container_spec,
                      const Settings& settings);

/// For the ports that an instance's run opens to the network: a Service, and the NetworkPolicy that
/// lets others in. Absent if it has none.
std::optional<std::pair<Json, Json>> publication_of(const Job& run, const Settings& settings);

/// It selects the one device that the job's node publishes for that attempt, and goes with the pod.
Json resource_claim_for(const Job& job, const PodFacts& pod);

/// Lifts the gate. With a `node`, it also adds a preference for that, and a selector for
/// `required`.
Json ungating_of(const PodFacts& pod, const std::string& node, const Labels& required);

/// What `kubectl describe pod` shows. Two with the same `name` are one.
Json event_about(const PodFacts& pod, const std::string& name, const char* reason,
                 const std::string& message, Time now);

/// The NetworkPolicy that lets a job's parts reach each other. The chart's shuts all else out.
Json policy_among_parts(const Job& first, const PodFacts& its_pod);

/// Of the network policies of Tranche's own pods.
std::string policies_path(const Settings& settings, const std::string& name = "");

}  // namespace tranche::kube

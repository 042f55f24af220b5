#pragma once

// Names in Kubernetes' objects. docs/guides/kubernetes.md has those that users write.

namespace tranche::kube {

inline constexpr const char* gpu_resource = "nvidia.com/gpu";
/// Of the DRA driver, and of its DeviceClass.
inline constexpr const char* driver_name = "gpu.tranche.dev";
/// Of the CSI driver, and the attribute of its volumes that has a `VolumeOrder`.
inline constexpr const char* volume_driver = "volumes.tranche.dev";
inline constexpr const char* order_attribute = "order";
inline constexpr const char* gate_name = "tranche.dev/admission";
/// What a pod calls its ResourceClaim.
inline constexpr const char* claim_alias = "tranche-gpu";
/// Of the names of those claims.
inline constexpr const char* claim_prefix = "tranche-";

// Of namespaces.
inline constexpr const char* project_label = "tranche.dev/project";

// Of users' pods.
inline constexpr const char* preemptible_label = "tranche.dev/preemptible";
inline constexpr const char* group_label = "tranche.dev/group";
inline constexpr const char* pause_annotation = "tranche.dev/pause";

// Of nodes.
inline constexpr const char* managed_label = "tranche.dev/managed";
inline constexpr const char* pool_label = "tranche.dev/pool";
inline constexpr const char* accelerator_label = "cloud.google.com/gke-accelerator";
inline constexpr const char* partition_label = "cloud.google.com/gke-gpu-partition-size";
inline constexpr const char* zone_label = "topology.kubernetes.io/zone";
inline constexpr const char* machine_label = "node.kubernetes.io/instance-type";
/// Which of the operator's provision commands made it.
inline constexpr const char* request_label = "tranche.dev/request";
/// Lists the labels that Tranche added, since it changes and removes no other.
inline constexpr const char* own_labels_annotation = "tranche.dev/labels";

// Of Tranche's own pods.
inline constexpr const char* main_container = "main";
inline constexpr const char* attempt_label = "tranche.dev/attempt";
inline constexpr const char* instance_label = "tranche.dev/instance";
/// Of the parts of a job on several nodes: the attempt of the first, and then all their addresses.
inline constexpr const char* part_of_label = "tranche.dev/part-of";
inline constexpr const char* hosts_annotation = "tranche.dev/hosts";
/// On an instance's volume claim: when its pod was last seen waiting for it.
inline constexpr const char* awaited_annotation = "tranche.dev/awaited-at";
/// Of those that only read files.
inline constexpr const char* reader_label = "tranche.dev/reader";
/// Of the Secrets that hold callers' environments, and logins for attempts.
inline constexpr const char* context_label = "tranche.dev/context";
inline constexpr const char* leader_label = "tranche.dev/leader";

// Of a node's Lease, which has the node's name.
inline constexpr const char* lease_label = "tranche.dev/node";
inline constexpr const char* report_annotation = "tranche.dev/report";
inline constexpr const char* orders_annotation = "tranche.dev/orders";

}  // namespace tranche::kube

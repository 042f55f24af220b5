#include "control/fleet/needs.h"

namespace tranche::control {

Needs needs_of(const ContainerSpec& container) {
  using enum Capability;
  Needs needs;
  if (container.image) needs.push_back(container.guest() != nullptr ? vms : containers);
  if (!container.image && !container.instance.empty()) needs.push_back(sandbox_instances);
  if (!container.ports.empty()) needs.push_back(published_ports);
  if (!container.ssh_keys.empty()) needs.push_back(ssh_keys);
  if (container.limits.any()) needs.push_back(network_limits);
  if (!container.local_disks.empty()) needs.push_back(local_disks);
  return needs;
}

Needs needs_of(const Job& job) {
  auto needs = job.spec.container ? needs_of(*job.spec.container) : Needs();
  if (!job.batch().output.empty()) needs.push_back(Capability::output_files);
  if (job.resources().strict_compute) needs.push_back(Capability::compute_shares);
  return needs;
}

Needs needs_of(const Instance& instance) {
  Needs needs;
  if (instance.dedicated) needs.push_back(Capability::dedicated);
  if (!instance.has_image()) needs.push_back(Capability::sandbox_instances);
  return needs;
}

Result<> check_node_can(const Needs& needs, const Node& node) {
  for (const auto each : needs) TRY(node.capabilities.check(each));
  return {};
}

}  // namespace tranche::control

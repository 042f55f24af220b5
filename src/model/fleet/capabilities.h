#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/names.h"
#include "core/result.h"

namespace tranche {

enum class Capability : std::uint8_t {
  sandbox_instances,
  containers,
  vms,
  volumes,
  published_ports,
  web_ports,
  ssh_keys,
  network_limits,
  local_disks,
  dedicated,
  output_files,
  /// Its callers log in to it, so their work can inherit a terminal and an environment.
  local_callers,
  exec,
  pause,
  compute_shares,
  /// `tranche cp` from a job in a container, and from a stopped instance.
  job_files,
  instance_files,
  growing_disks,
  snapshots,
  registry_logins,
  /// Nodes join and leave it, and work names the node that it is on.
  multi_node,
  pools,
  /// An agent on it cuts partitions, ends overuse and exports the cards' figures.
  node_agent,
};

/// As the API publishes them.
inline constexpr Names<Capability, 23> capability_names{{
    {Capability::sandbox_instances, "sandbox_instances"},
    {Capability::containers, "containers"},
    {Capability::vms, "vms"},
    {Capability::volumes, "volumes"},
    {Capability::published_ports, "published_ports"},
    {Capability::web_ports, "web_ports"},
    {Capability::ssh_keys, "ssh_keys"},
    {Capability::network_limits, "network_limits"},
    {Capability::local_disks, "local_disks"},
    {Capability::dedicated, "dedicated"},
    {Capability::output_files, "output_files"},
    {Capability::local_callers, "local_callers"},
    {Capability::exec, "exec"},
    {Capability::pause, "pause"},
    {Capability::compute_shares, "compute_shares"},
    {Capability::job_files, "job_files"},
    {Capability::instance_files, "instance_files"},
    {Capability::growing_disks, "growing_disks"},
    {Capability::snapshots, "snapshots"},
    {Capability::registry_logins, "registry_logins"},
    {Capability::multi_node, "multi_node"},
    {Capability::pools, "pools"},
    {Capability::node_agent, "node_agent"},
}};

/// What a node can do: all but what its platform lists as lacking. Copies share the list.
class Capabilities {
 public:
  /// Each with what somebody who asks for it is told.
  using Lacking = std::map<Capability, Error>;

  /// Those of one server that is root.
  Capabilities();
  /// `cause` completes "since", as in "the server is not root".
  Capabilities(Lacking lacking, const char* cause)
      : lacking_(std::make_shared<const Lacking>(std::move(lacking))), cause_(cause) {}

  [[nodiscard]] bool has(Capability it) const { return !lacking_->contains(it); }
  [[nodiscard]] Result<> check(Capability it) const {
    return has(it) ? Result<>() : Failure(lacking_->at(it));
  }
  [[nodiscard]] const Lacking& lacking() const { return *lacking_; }
  [[nodiscard]] const char* cause() const { return cause_; }

 private:
  std::shared_ptr<const Lacking> lacking_;
  const char* cause_ = "";
};

}  // namespace tranche

#pragma once

#include <condition_variable>
#include <mutex>

#include "control/fleet/utilization_means.h"
#include "model/fleet/maintenance.h"
#include "os/fd.h"
#include "platform/kube/pools/node_state.h"
#include "programs/node/equipment.h"
#include "programs/node/pod_meter.h"

namespace tranche::node {

/// Keeps what the node knows, for the threads that learn it and those that act on it.
class NodeManager {
 public:
  /// Both must outlive it. It reads back the claims that were prepared, and the cards' health.
  static Result<std::unique_ptr<NodeManager>> open(const Settings& settings,
                                                   const Equipment& equipment);
  NodeManager(const Settings& settings, const Equipment& equipment);

  /// Rung when there may be something new to report.
  [[nodiscard]] const os::Bell& bell() const { return bell_; }
  [[nodiscard]] kube::NodeState knowledge();

  /// It also ends the processes of a pod that is over its share.
  void observe(Sample sample, std::vector<bool> in_mig_mode);
  void obey(Orders orders);
  /// `asked_at` is when the kubelet was asked, by the machine's uptime.
  void note_holders(std::map<std::string, kube::Holder> holders, Duration asked_at);
  void note_obstacle(std::optional<std::string> obstacle);
  void note_processes(const PodProcesses& running);
  /// Takes the cards out of service if the driver has fallen silent.
  void check_driver();

  [[nodiscard]] Report report();

  /// Returns once they differ from `known`, or after a second.
  std::vector<kube::Device> next_devices(const std::vector<kube::Device>& known);
  /// As `NodeState::preferred`. It keeps them from claims, since the kubelet allocates them next.
  std::vector<std::string> choose(const std::vector<std::string>& available,
                                  const std::vector<std::string>& required, int count);
  Result<Edits> allocate(const std::vector<std::string>& ids);

  /// `claim` has the names that the kubelet and the API server give. Returns the CDI device.
  Result<std::string> prepare(const std::string& attempt, const ClaimOrder& claim);
  Result<> unprepare(const std::string& space, const std::string& claim);

 private:
  void judge_health(Sample& sample, Time now);
  void end_overuse(Time now);
  void keep_from_claims(const std::vector<std::string>& ids);
  Result<> save_prepared(std::map<std::string, ClaimOrder> prepared);
  void announce();

  const Settings* settings_;
  const Equipment* equipment_;
  os::Bell bell_;
  std::mutex mutex_;
  std::condition_variable changed_;

  kube::NodeState known_;
  control::UtilizationMeans loads_;
  PodMeter meter_;
  std::vector<CardCondition> conditions_;
  std::vector<Maintenance> health_;
  // These two are by the machine's uptime.
  std::optional<Duration> sampled_at_;
  std::map<std::string, Duration> allocated_at_;
  /// By pod's UID.
  std::map<std::string, Alert> overuses_;
};

}  // namespace tranche::node

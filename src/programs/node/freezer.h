#pragma once

#include <future>
#include <map>

#include "platform/kube/pools/node_state.h"
#include "platform/local/cards/pacer.h"
#include "programs/node/equipment.h"
#include "programs/node/pod_meter.h"

namespace tranche::node {

/// Pauses and resumes containers, and holds shares to their time, with one server's code. Each
/// container has a bundle as a sandbox has, in the node's state folder, so a node part that has
/// just started goes on where the last one was.
class Freezer {
 public:
  /// `news` is rung when a step is over, and must outlive it.
  Freezer(const Settings& settings, const Equipment& equipment, const os::Bell& news);

  /// Begins whatever its orders call for, and waits for nothing. Returns whether a pause is over
  /// but for a look at the cards.
  bool obey(const kube::NodeState& known, const Orders& orders);

  [[nodiscard]] Report added_to(Report report) const;
  /// A paused pod's host memory has its GPU memory too, which is no part of what it has used.
  [[nodiscard]] PodProcesses less_copies(PodProcesses running) const;

 private:
  struct Container {
    FreezeOrder order;
    /// The id whose cgroup its bundle has.
    std::string recorded;
    /// The last step that was begun, or -1 once it has been thawed for good.
    int step = 0;
    std::shared_future<PauseEnd> end;
    /// By the machine's uptime: when that end was first seen.
    std::optional<Duration> ended_at;
    std::optional<PauseReport> report;

    [[nodiscard]] bool is_busy() const;
  };

  [[nodiscard]] local::Bundle bundle_of(const std::string& attempt) const;
  void record_cgroup(const std::string& attempt, Container& it) const;
  void begin_step(const std::string& attempt, Container& it, const kube::NodeState& known,
                  Duration timeout) const;
  void thaw(const std::string& attempt, Container& it) const;
  /// Returns whether it waits for a look at the cards.
  bool note_end(const std::string& attempt, Container& it, const Sample& sample) const;
  void forget_all_but(const Orders& orders);

  local::Pauser pauser_;
  local::Pacer pacer_;
  std::shared_ptr<const os::Bell> news_;
  /// By attempt.
  std::map<std::string, Container> containers_;
};

}  // namespace tranche::node

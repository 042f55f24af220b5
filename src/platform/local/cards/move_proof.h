#pragma once

#include <map>
#include <mutex>
#include <string>

#include "control/round/service.h"
#include "model/fleet/check.h"
#include "platform/local/cards/probe.h"

namespace tranche::local {

/// Lets a paused job resume on other cards of a model only once a real program, in a real sandbox,
/// has been moved between two of them. A proof is kept, across restarts, until the driver or the
/// kernel changes. Safe to use from any thread.
class MoveProof {
 public:
  MoveProof(control::Service& service, Probe& probe) : service_(&service), probe_(&probe) {}

  /// Call it often. It tries each model once, when two of its cards have room for the probe.
  void keep_trying();
  /// Likewise, for the models that have failed too.
  void try_again();
  /// One for each model that has two cards to move between.
  [[nodiscard]] std::vector<Check> checks();

 private:
  control::Service* service_;
  Probe* probe_;
  std::mutex mutex_;
  /// By model.
  std::map<std::string, Result<>> verdicts_;
};

}  // namespace tranche::local

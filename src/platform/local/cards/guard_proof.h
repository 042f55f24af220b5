#pragma once

#include <mutex>
#include <string>

#include "control/round/service.h"
#include "platform/local/cards/probe.h"

namespace tranche::local {

/// Lets the service hand out shares only once real allocations, in a real sandbox, have shown that
/// the guard holds on the installed driver. Safe to use from any thread.
class GuardProof {
 public:
  /// `subject` names the driver and the guard: a proof is
  /// kept, across restarts, until it changes.
  GuardProof(control::Service& service, Probe& probe, std::string subject)
      : service_(&service), probe_(&probe), subject_(std::move(subject)) {}

  /// Call it often. It does nothing once there is a proof, or if no card has room for the probe. It
  /// tries a failed one again, less and less often: at boot a driver may not be ready.
  void keep_trying();
  /// Runs the probe again, if a card has room for it.
  void prove_again();

 private:
  void prove();
  void conclude(const Result<>& proof);

  control::Service* service_;
  Probe* probe_;
  std::string subject_;
  std::mutex mutex_;
  bool proved_ = false;
  std::chrono::seconds pause_{5};
  std::chrono::steady_clock::time_point next_try_;
};

}  // namespace tranche::local

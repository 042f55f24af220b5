#pragma once

#include <functional>

#include "platform/executor.h"
#include "platform/inventory.h"
#include "platform/sessions.h"
#include "platform/storage.h"
#include "platform/workload_source.h"

namespace tranche::control {
class Service;
}

namespace tranche::platform {

/// What a server has once it may write to the store.
struct Leadership {
  store::Store* store;
  /// Whether servers with other state folders may have served that store.
  bool is_store_shared = false;
  /// Whether no other server can lead yet. Any thread may ask.
  std::function<bool()> is_sure;
  /// Becomes readable when the server is told to stop.
  int interrupt = -1;
  control::Service* service;
  /// Starts the service's rounds, and returns after the first.
  std::function<void()> start_rounds;
};

/// Where work runs: one machine, or a Kubernetes cluster. A part that it cannot offer is null, and
/// its nodes' capabilities say so. It lasts as long as the process. Making one changes nothing.
class Platform {
 public:
  virtual ~Platform() = default;

  /// Call it once the state folder is this server's, and before any of the rest.
  virtual Result<> prepare() = 0;
  /// Takes charge, and starts the rounds. Returns false if it was interrupted first.
  virtual Result<bool> lead(const Leadership& leadership) = 0;
  /// Sleeps between rounds: until it has news, `bell` is readable, or `longest` has passed.
  virtual void wait(int bell, Duration longest) = 0;
  /// What is done every few seconds, outside the rounds.
  virtual void keep_up() = 0;
  /// After the last round. Running work goes on.
  virtual void close() {}

  virtual Inventory& inventory() = 0;
  virtual Executor& executor() = 0;
  virtual Sessions& sessions() = 0;
  virtual Storage& storage() = 0;
  virtual WorkloadSource* workload_source() { return nullptr; }

  /// What it cannot enforce, for `tranche status`.
  [[nodiscard]] virtual std::vector<std::string> notices() const { return {}; }
};

}  // namespace tranche::platform

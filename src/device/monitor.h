#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "device/nvml.h"
#include "device/partitioner.h"
#include "model/fleet/sample.h"

namespace tranche::device {

/// Looks at the cards on a thread of its own, so that a hung driver hangs nothing else.
///
/// That thread cannot be joined for the same reason: it may call `Hooks` until the process ends.
class Monitor {
 public:
  struct Hooks {
    /// The attempt that each of Tranche's processes belongs to, of those pids at least.
    std::function<std::map<int, std::string>(const std::vector<int>&)> owners;
    /// Called after each look.
    std::function<void(Sample)> deliver;
    /// Why a card that has left for a VM takes no work, given whether the driver lists it. Absent
    /// while the VM has it, and once it is back. It is null where there are no VMs.
    std::function<std::optional<std::string>(const Card&, bool)> fault_of;
  };

  /// There is a partitioner for each card. They too work on that thread.
  Monitor(Nvml nvml, std::vector<Partitioner> partitioners, Hooks hooks);

  /// By card. No MIG mode or partition is changed before the first call.
  void set_tenants(std::vector<CardTenants> tenants) const;

  /// By card, in place of the settings that the partitioners were made with.
  void set_layout(std::vector<MigSetting> layout) const;

  /// Looks twice a second while jobs need it, and every five seconds otherwise.
  void set_watchful(bool watchful) const;

  /// Has the next look begin now, and does not wait for it.
  void hurry() const;

  /// Returns once a look that began after this call is delivered, or the driver is found slow.
  void refresh() const;

  /// Does `step` on the caller's thread with the driver's library closed, so that cards can leave
  /// it or come back. No look is taken meanwhile. It fails if the driver does not answer.
  Result<> while_closed(const std::function<Result<>()>& step) const;

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;
};

}  // namespace tranche::device

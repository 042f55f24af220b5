#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "device/nvml.h"
#include "model/sample.h"

namespace tranche::device {

/// Looks at the cards on a thread of its own, so that a hung driver hangs nothing else.
///
/// That thread cannot be joined for the same reason: it may call `Hooks` until the process ends.
class Monitor {
 public:
  struct Hooks {
    /// The attempt that each of Tranche's processes belongs to.
    std::function<std::map<int, std::string>()> owners;
    /// Called after each look.
    std::function<void(Sample)> deliver;
  };

  Monitor(Nvml nvml, Hooks hooks);

  /// Looks twice a second while jobs need it, and every five seconds otherwise.
  void set_watchful(bool watchful) const;

  /// Returns once a look that began after this call is delivered, or the driver is found slow.
  void refresh() const;

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;
};

}  // namespace tranche::device

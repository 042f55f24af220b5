#pragma once

#include <string>

#include "core/quantity.h"
#include "os/fd.h"

namespace tranche::vm {

/// One domain, in a libvirt that runs inside this process. So it needs no daemon, and no rights but
/// this process's own.
class Guest {
 public:
  /// Its system disk is first grown to `disk`.
  static Result<Guest> start(const std::string& domain_xml, Bytes disk);

  /// Presses its power button.
  void ask_to_shut_down() const;
  /// Becomes readable when it has stopped.
  [[nodiscard]] int stopped() const;
  /// Call it after that. It fails unless the guest turned itself off.
  [[nodiscard]] Result<> outcome() const;

 private:
  struct Parts;
  /// Never freed, since libvirt's threads use it until the process ends.
  Parts* parts_ = nullptr;
};

}  // namespace tranche::vm

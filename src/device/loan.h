#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/fleet/node.h"
#include "os/files.h"

namespace tranche::device {

/// The devices that one run of a VM has of the host. It is written down before any is moved, so
/// that whatever a crash interrupts can be finished or undone.
struct Loan {
  struct Vgpu {
    /// Its PCI address.
    std::string card;
    std::string type;
  };

  /// By PCI address: the driver that it had, which may be none.
  std::map<std::string, std::string> functions;
  /// By UUID.
  std::map<std::string, Vgpu> vgpus;

  static Result<Loan> read(const os::Path& record);
  [[nodiscard]] Result<> write(const os::Path& record) const;

  // Both are safe to repeat. They need root, and a driver can make them hang.
  [[nodiscard]] Result<> lend(const os::Path& sysfs) const;
  /// It goes on past a failure.
  [[nodiscard]] Result<> take_back(const os::Path& sysfs) const;

  /// What opens them, once they are lent.
  [[nodiscard]] Result<std::vector<os::Path>> device_nodes(const os::Path& sysfs) const;
};

/// Fills in the `passthrough` of each card that has a device, and the vGPU types of every card.
void survey_passthrough(std::vector<Card>& cards, const os::Path& sysfs);

}  // namespace tranche::device

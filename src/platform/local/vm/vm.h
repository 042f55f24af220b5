#pragma once

// A VM is a sandbox whose program is tranche-vm. That has a libvirt of its own, and neither it nor
// QEMU is ever root.

#include <cstdint>

#include "platform/local/sandbox/blueprint.h"
#include "platform/sessions.h"

namespace tranche::local {

/// As `build`, for a VM's run that has been lent its devices.
Result<> build_vm(const Blueprint& blueprint, const device::Loan& loan);

/// Whether its guest has been started.
bool is_vm_up(const Bundle& bundle);

using platform::VmChannel;

/// A stream to the serial console, the screen or port 22 of a VM that is running. It may take some
/// seconds to fail.
Result<os::Fd> connect_to_vm(const Bundle& bundle, VmChannel channel);

/// Debian's names for the packages that VMs need and the machine lacks.
std::vector<std::string> missing_vm_packages();
Result<> check_has_vm_packages();

/// Whether the processor's own virtualisation can be used.
bool has_kvm();

}  // namespace tranche::local

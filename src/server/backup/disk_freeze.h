#pragma once

#include <sys/types.h>

#include "platform/local/sandbox/bundle.h"

namespace tranche::server {

/// Keeps a running instance from writing to its disks for as long as it lasts: a container's file
/// systems are flushed and frozen, and a VM's QEMU is frozen. A child process thaws them, so they
/// are thawed even if this one is killed. Only a process with one thread may make one.
class DiskFreeze {
 public:
  /// It does nothing to an attempt that is not running.
  DiskFreeze(const local::Bundle& bundle, bool is_vm);
  ~DiskFreeze();
  DiskFreeze(const DiskFreeze&) = delete;
  DiskFreeze& operator=(const DiskFreeze&) = delete;

 private:
  os::Fd lifeline_;
  pid_t thawer_ = -1;
};

}  // namespace tranche::server

#pragma once

#include "os/files.h"

namespace tranche::server {

/// systemd, if that started the server. `systemctl start` then returns once commands are accepted,
/// and fails if the server does.
class ServiceManager {
 public:
  /// Takes NOTIFY_SOCKET out of the environment, where runc would find it and make each job wait to
  /// report as a service does. So make this before any thread.
  ServiceManager();

  void report_ready() const;

 private:
  os::Path socket_;
};

}  // namespace tranche::server

#include "server/service_manager.h"

#include <sys/socket.h>

#include <cstdlib>

#include "os/unix_socket.h"

namespace tranche::server {

ServiceManager::ServiceManager() {
  if (const char* path = std::getenv("NOTIFY_SOCKET")) socket_ = path;
  unsetenv("NOTIFY_SOCKET");
}

void ServiceManager::report_ready() const {
  if (socket_.empty()) return;
  if (const auto manager = os::connect_to(socket_, SOCK_DGRAM))
    os::write_all(manager->get(), "READY=1");
}

}  // namespace tranche::server

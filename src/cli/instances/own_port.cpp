#include "cli/instances/own_port.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "os/tcp_owner.h"
#include "os/unix_socket.h"

namespace tranche::cli {

Result<OwnPort> OwnPort::listen(std::uint16_t number, std::string_view advice) {
  OwnPort port;
  port.listener_ = os::make_socket(AF_INET, SOCK_STREAM);
  const int yes = 1;
  setsockopt(port.fd(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(number);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(port.fd(), generic, size) != 0 || ::listen(port.fd(), SOMAXCONN) != 0 ||
      getsockname(port.fd(), generic, &size) != 0) {
    return fail(Code::unavailable, "{}.\n{}",
                os::cannot("listen on port {}", number).value().message, advice);
  }
  port.number_ = ntohs(address.sin_port);
  return port;
}

Result<os::Fd> OwnPort::accept() const {
  auto connection = os::closed_at_exec(::accept(fd(), nullptr, nullptr));
  if (!connection && errno != ECONNABORTED) return os::cannot("take a connection");
  const int yes = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
#ifdef __linux__
  if (os::TcpTables().owner_of_peer(os::TcpEnds::of(connection.get())) != geteuid())
    connection.reset();
#endif
  return connection;
}

}  // namespace tranche::cli

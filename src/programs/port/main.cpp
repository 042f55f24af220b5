// Carries the connections to an instance's published ports that are its owner's, and closes all
// others. It is started in the instance's network, with sockets that listen in the host's:
//
//   tranche-port UID FIRST_ID ADDRESS PORT…
//
// Its descriptors are a pipe at whose end it exits (3), the host's two tables of TCP sockets, and a
// listener for each port.

#include <grp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <csignal>
#include <span>
#include <thread>

#include <arpa/inet.h>

#include "core/text.h"
#include "model/jobs/container_spec.h"
#include "os/concurrency_limit.h"
#include "os/tcp_owner.h"

namespace tranche {
namespace {

constexpr int lifeline = 3;
constexpr int first_table = 4;
constexpr int first_listener = 6;

void copy_stream(int from, int to) {
  const int yes = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  std::vector<char> buffer(65'536);
  while (true) {
    const auto length = read(from, buffer.data(), buffer.size());
    if (length > 0 && os::write_all(to, {buffer.data(), static_cast<std::size_t>(length)}))
      continue;
    // After a clean end, the other direction goes on.
    shutdown(to, length == 0 ? SHUT_WR : SHUT_RDWR);
    if (length != 0) shutdown(from, SHUT_RDWR);
    return;
  }
}

void carry(const os::Fd& outside, sockaddr_in target,
           const os::ConcurrencyLimit::Permit& /*held*/) {
  const os::Fd inside(socket(AF_INET, SOCK_STREAM, 0));
  if (!inside ||
      connect(inside.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0)
    return;
  const std::jthread back(copy_stream, inside.get(), outside.get());
  copy_stream(outside.get(), inside.get());
}

int serve(std::span<char*> arguments) {
  const auto owner = parse_integer<uid_t>(arguments[1]);
  const auto first_id = parse_integer<uid_t>(arguments[2]).value_or(0);
  // An id of the owner's containers, so that nobody who has an account can signal it.
  if (first_id == 0 || setgroups(0, nullptr) != 0 || setgid(first_id) != 0 || setuid(first_id) != 0)
    return 1;
  const auto ports = arguments.subspan(4);
  const os::TcpTables tables({os::Fd(first_table), os::Fd(first_table + 1)});
  const os::ConcurrencyLimit limit("connections", 1024, 1024);
  std::vector<pollfd> watched(ports.size() + 1, {lifeline, POLLIN, 0});
  for (std::size_t each = 0; each < ports.size(); ++each)
    watched[each].fd = first_listener + static_cast<int>(each);
  while (poll(watched.data(), watched.size(), -1) < 0 || watched.back().revents == 0) {
    for (std::size_t each = 0; each < ports.size(); ++each) {
      os::Fd outside(watched[each].revents != 0 ? accept(watched[each].fd, nullptr, nullptr) : -1);
      if (!outside) continue;
      const auto uid = tables.owner_of_peer(os::TcpEnds::of(outside.get()));
      const auto permit = limit.take("");
      if (!uid || !permit || (uid != owner && *uid - first_id >= ids_of_an_owner)) continue;
      sockaddr_in target{.sin_family = AF_INET,
                         .sin_port = htons(parse_integer<std::uint16_t>(ports[each]).value_or(0))};
      inet_pton(AF_INET, arguments[3], &target.sin_addr);
      std::thread(carry, std::move(outside), target, *permit).detach();
    }
  }
  return 0;
}

}  // namespace
}  // namespace tranche

int main(int argc, char** argv) {
  (void)signal(SIGPIPE, SIG_IGN);
  _exit(argc < 5 ? 2 : tranche::serve({argv, static_cast<std::size_t>(argc)}));
}

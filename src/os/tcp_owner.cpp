#include "os/tcp_owner.h"

#include <fcntl.h>
#include <netinet/in.h>

#include <bit>

#include "core/text.h"
#include "os/files.h"

namespace tranche::os {
namespace {

/// Before an IPv4 address that an IPv6 socket has.
constexpr std::string_view mapped_prefix = "0000000000000000FFFF0000";

std::string_view unmapped(std::string_view end) {
  return end.substr(end.starts_with(mapped_prefix) ? mapped_prefix.size() : 0);
}

std::string end_of(int socket, decltype(&getsockname) ask) {
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  if (ask(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return "";
  std::string text;
  if (address.sin6_family == AF_INET) {
    text = fmt::format("{:08X}", reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
  } else {
    for (const auto word : std::bit_cast<std::array<std::uint32_t, 4>>(address.sin6_addr))
      text += fmt::format("{:08X}", word);
  }
  return fmt::format("{}:{:04X}", unmapped(text), ntohs(address.sin6_port));
}

Fd table_named(const char* name) {
  return open_file(Path("/proc/thread-self/net") / name, O_RDONLY).value_or(Fd());
}

}  // namespace

TcpEnds TcpEnds::of(int socket) {
  return {end_of(socket, getpeername), end_of(socket, getsockname)};
}

TcpTables::TcpTables() : tables_{table_named("tcp"), table_named("tcp6")} {}

std::optional<uid_t> TcpTables::owner_of_peer(const TcpEnds& ends) const {
  // A table that changes while it is read can skip a line.
  for (int tries = 0; tries < 3; ++tries) {
    for (const auto& table : tables_) {
      if (lseek(table.get(), 0, SEEK_SET) != 0) continue;
      const auto sockets = read_to_end(table.get(), "the table of sockets").value_or("");
      for (const auto line : split(sockets, '\n')) {
        if (line.find(ends.peer) == std::string_view::npos) continue;
        // NUMBER ADDRESS PEER STATE QUEUES TIMER RETRIES UID TIMEOUT INODE. One that its program
        // has closed has no inode, and reads as root's.
        const auto fields = split(line, ' ');
        if (fields.size() > 9 && unmapped(fields[1]) == ends.peer &&
            unmapped(fields[2]) == ends.own)
          return fields[9] == "0" ? std::nullopt : parse_integer<uid_t>(fields[7]);
      }
    }
  }
  return std::nullopt;
}

}  // namespace tranche::os

#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "os/fd.h"

namespace tranche::os {

/// The two ends of a TCP connection, as the kernel's tables write them.
struct TcpEnds {
  std::string peer;
  std::string own;

  static TcpEnds of(int socket);
};

/// The connections of the network in which it was made, wherever it is used. One thread uses it at
/// a time.
class TcpTables {
 public:
  TcpTables();
  explicit TcpTables(std::array<Fd, 2> tables) : tables_(std::move(tables)) {}

  /// Whose program is at the other end, if that is on this machine and still has its socket.
  [[nodiscard]] std::optional<uid_t> owner_of_peer(const TcpEnds& ends) const;
  [[nodiscard]] const std::array<Fd, 2>& descriptors() const { return tables_; }

 private:
  /// For IPv4 and IPv6. The second may be empty.
  std::array<Fd, 2> tables_;
};

}  // namespace tranche::os
